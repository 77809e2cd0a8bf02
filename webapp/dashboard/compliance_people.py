"""Where a group, or one person, stands on every notice."""

from webapp.accounts.access import Can
from webapp.audience import groups
from webapp.compliance import overrides, register, reports
from webapp.infra.errors import Conflict, Invalid, NotFound
from webapp.web.routing import action, page
from webapp.web.visit import Reply, Visit


@page("/w/{slug:str}/compliance/groups")
def group_list(visit: Visit, slug: str) -> Reply:
    visit.enter(slug, Can.AUDIT)
    listed = reports.group_list(visit.tx, visit.actor, slug, visit.query("q"), visit.page_number)
    return visit.render("compliance/groups.html", page=listed)


@page("/w/{slug:str}/compliance/groups/{group_id:int}")
def group_page(visit: Visit, slug: str, group_id: int) -> Reply:
    visit.enter(slug, Can.AUDIT)
    group, listed = reports.of_group(visit.tx, visit.actor, slug, group_id, visit.page_number)
    return visit.render("compliance/group.html", group=group, page=listed)


@page("/w/{slug:str}/compliance/people")
def people_list(visit: Visit, slug: str) -> Reply:
    visit.enter(slug, Can.AUDIT)
    listed = reports.find_people(visit.tx, visit.actor, slug, visit.query("q"), visit.page_number)
    names = groups.by_member(visit.tx, [row.id for row in listed.items])
    return visit.render("compliance/people.html", page=listed, groups=names)


@page("/w/{slug:str}/compliance/people/{member_id:int}")
def person_page(visit: Visit, slug: str, member_id: int) -> Reply:
    visit.enter(slug, Can.AUDIT)
    member, listed = reports.history(visit.tx, visit.actor, slug, member_id, visit.page_number)
    names = groups.by_member(visit.tx, [member.id])[member.id]
    return visit.render("compliance/person.html", member=member, groups=names, page=listed)


@action("/w/{slug:str}/compliance/people/{member_id:int}", form_page=person_page)
def put_on_record(visit: Visit, slug: str, member_id: int) -> Reply:
    tx, actor, workspace = visit.tx, visit.actor, visit.enter(slug, Can.MANAGE)
    member = reports.member_of(tx, actor, slug, member_id)
    notice = register.open_notice(tx, actor, visit.query("notice"), can=Can.MANAGE)
    if notice.workspace.id != workspace.id:
        raise NotFound("broadcast")
    if notice.version != visit.number("version"):
        raise Conflict("newer_version", "This notice has a new version. Read it, then record this again.")
    override = overrides.Override.parse({"email": member.email, "reason": visit.field("reason")})
    match visit.field("record"):
        case "acknowledgment":
            overrides.acknowledge_for(tx, actor, notice.broadcast.id, override)
        case "exemption":
            overrides.exempt(tx, actor, notice.broadcast.id, override)
        case _:
            raise Invalid("invalid_input", "Choose what to record.", field="record")
    back = f"/w/{workspace.slug}/compliance/people/{member.id}?page={visit.page_number}"
    return visit.redirect(back, f"The {visit.field('record')} is on record.")
