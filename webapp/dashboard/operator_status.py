"""The operator's page of settings in force, mail and sign-in."""

from webapp.dashboard.charts import duration
from webapp.operations import status
from webapp.web.routing import action, page
from webapp.web.visit import Reply, Visit

STATUS = "/operator/status"


@page(STATUS)
def show_status(visit: Visit) -> Reply:
    return visit.render("operator/status.html", report=status.current(visit.tx, visit.actor), duration=duration)


@action(STATUS + "/test-mail", form_page=show_status, writes=False)
def send_test_mail(visit: Visit) -> Reply:
    status.send_test_mail(visit.tx.db, visit.actor)
    return visit.redirect(STATUS, f"The mail server accepted a test mail to {visit.actor.email}. See that it arrives.")
