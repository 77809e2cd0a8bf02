"""A person's mutes, snooze and daily cap: the same controls as `manage_messages`."""

from tidings.broadcast_type import BroadcastType
from webapp.audience import preferences
from webapp.infra.clock import spell
from webapp.infra.inputs import Input
from webapp.web.routing import action, page
from webapp.web.visit import Reply, Visit

PATH = "/preferences"


class MuteChoice(Input):
    """With neither a sender nor a type, it is about everything."""

    muted: bool
    sender: str | None = None
    type: BroadcastType | None = None


@page(PATH)
def preferences_page(visit: Visit) -> Reply:
    return visit.render(
        "inbox/preferences.html", current=preferences.current(visit.tx, visit.actor), types=list(BroadcastType)
    )


@action(f"{PATH}/mute")
def mute(visit: Visit) -> Reply:
    choice = MuteChoice.parse({name: value for name, value in visit.values("muted", "sender", "type").items() if value})
    if choice.sender:
        what = preferences.mute_sender(visit.tx, visit.actor, choice.sender, choice.muted).name
    elif choice.type:
        preferences.mute_type(visit.tx, visit.actor, choice.type, choice.muted)
        what = f"{choice.type.replace('_', ' ')} messages"
    else:
        preferences.mute_all(visit.tx, visit.actor, choice.muted)
        what = "everything"
    return visit.redirect(PATH, f"{'Muted' if choice.muted else 'Unmuted'} {what}.")


@action(f"{PATH}/snooze")
def snooze(visit: Visit) -> Reply:
    until = preferences.snooze(visit.tx, visit.actor, visit.number("hours"))
    return visit.redirect(PATH, f"Snoozed until {spell(until, visit.zone)}." if until else "The snooze has ended.")


@action(f"{PATH}/cap", form_page=preferences_page)
def set_cap(visit: Visit) -> Reply:
    preferences.set_daily_cap(visit.tx, visit.actor, visit.number("cap"))
    return visit.redirect(PATH, "Your daily cap is saved.")
