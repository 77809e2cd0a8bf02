"""What a column's heading says that it holds."""

import re
from enum import IntEnum
from unicodedata import combining, normalize


def _words(heading: str) -> list[str]:
    spaced = re.sub(
        r"(?<=[a-z])(?=[A-Z0-9])", " ", re.sub(r"\[.*?\]|\(s\)|\((?i:required|optional)\)", "", heading[:80])
    )
    return re.findall(r"[^\W_]+", "".join(c for c in normalize("NFKD", spaced.casefold()) if not combining(c)))


def key(heading: str) -> str:
    """The same for any case, accents, spacing and punctuation."""
    return "".join(_words(heading))


def _keys(headings: str) -> tuple[str, ...]:
    return tuple(key(heading) for heading in headings.split(","))


# A department's name may hold a comma; a list of groups is separated by them.
DEPARTMENT = _keys(
    "department, dept, department name, division, business unit, unit, org unit, abteilung, bereich, département, "
    "service, departamento, dipartimento, reparto, afdeling, avdelning, dział, отдел, 部署, 部门"
)
# Of two headings for one thing, the earlier counts.
KNOWN = {
    "name": _keys(
        "full name, display name, name, employee name, staff name, member name, contact name, names, employee, "
        "person, cn, vollständiger name, anzeigename, mitarbeiter, nom complet, nom, nombre completo, nombre, "
        "nome completo, nome, volledige naam, naam, namn, navn, imię i nazwisko, фио, имя, 氏名, 名前, 姓名"
    ),
    "given_name": _keys(
        "given name, first name, forename, first, fname, vorname, prénom, nombre de pila, primeiro nome, voornaam, "
        "förnamn, fornavn, imię"
    ),
    "surname": _keys(
        "surname, last name, family name, last, lname, sn, nachname, familienname, nom de famille, apellidos, "
        "apellido, cognome, sobrenome, achternaam, efternamn, etternavn, nazwisko, фамилия"
    ),
    "groups": _keys(
        "groups, group, group name, group names, member of, gruppen, gruppe, groupes, groupe, grupos, grupo, gruppi, "
        "gruppo, groepen, groep, grupper, grupp, grupa, группа"
    )
    + DEPARTMENT
    + _keys("teams, team, équipe, equipo, tags"),
}
_ADDRESS = _keys(
    "email, emails, email address, email addresses, mail, mail address, e-mail-adresse, mailadresse, emailadres, "
    "adresse e-mail, courriel, correo, correo electrónico, posta elettronica, e-post, e-postadress, "
    "primary smtp address, почта, электронная почта, メールアドレス, 邮箱"
)
_ADDRESS_WORDS = {"email", "mail", "courriel", "correo"}
_LOGIN = _keys("user principal name, upn, username, login, address, addresses")
_SECOND = re.compile(r"second|altern|personal|priva|home|other|recovery|proxy|alias|backup|previous|old|[2-9]")
_SOMEONE_ELSE = re.compile(
    r"manag|mgr|superv|boss|report|lead|assistant|approv|sponsor|emergency|(?:created|modified|updated)by|"
    r"vorgesetzt|responsab|jefe|gerente|leidinggev"
)


class Claim(IntEnum):
    """How strongly a heading says that its column holds the person's own address."""

    SOMEONE_ELSE = 0
    SECOND = 1
    SILENT = 2
    LOGIN = 3
    OWN = 4


def claim(heading: str) -> Claim:
    folded = key(heading)
    if _SOMEONE_ELSE.search(folded):
        return Claim.SOMEONE_ELSE
    if any(_SECOND.match(word) for word in _words(heading)):
        return Claim.SECOND
    if folded in _ADDRESS or _ADDRESS_WORDS.intersection(_words(heading)):
        return Claim.OWN
    return Claim.LOGIN if folded in _LOGIN else Claim.SILENT


def is_known(heading: str) -> bool:
    folded = key(heading)
    return folded in _ADDRESS or folded in _LOGIN or any(folded in keys for keys in KNOWN.values())


def is_about_addresses(heading: str) -> bool:
    return key(heading) in _ADDRESS + _LOGIN or bool(_ADDRESS_WORDS.intersection(_words(heading)))
