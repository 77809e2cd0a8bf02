import pytest

from tidings.errors import NotificationError
from tidings.templates import Rendered, Templates


def short(value):
    return value[:40]


def test_a_receipt_of_500_lines():
    row = (
        "{% for line in lines %}{% cycle 'odd', 'even' %} {{ forloop.index }}/{{ lines | size }} "
        "{{ line.name | capitalize | truncate: 30 }} {{ line.price | times: line.count | round: 2 }} "
        "{{ line.on | date: '%d %b' }}{% if line.count > 1 %}!{% endif %}\n{% endfor %}"
        "{{ lines | map: 'name' | uniq | size }} {{ lines | sum: 'count' }}"
    )
    lines = [{"name": f"tea {n}", "price": 1.25, "count": 2, "on": "2030-01-15T09:30:00Z"} for n in range(500)]
    rendered = Templates(row, html=row).render({"lines": lines})
    assert rendered.text.endswith("even 500/500 Tea 499 2.5 15 Jan!\n500 1000")
    assert rendered.html == rendered.text


def test_only_html_is_escaped_and_the_subject_is_one_line():
    rendered = Templates("{{ v }}", "{{ v }}", "<p>{{ v }}</p>").render({"v": "<b>\r\nBcc:\u2028x"})
    assert rendered == Rendered("<b> Bcc: x", "<b>\r\nBcc:\u2028x", "<p>&lt;b&gt;\r\nBcc:\u2028x</p>")


@pytest.mark.parametrize("value", ["<img src=x>", "%3Cimg src=x%3E", "&lt;img src=x&gt;"])
@pytest.mark.parametrize(
    "filters",
    [
        "escape | url_decode",
        "url_encode | url_decode",
        "escape | escape_once",
        "base64_encode | escape | base64_decode",
        "strip_html",
        "newline_to_br",
        "prepend: 'a' | split: ' ' | join: ' '",
        "date: '%Y'",
    ],
)
def test_no_filter_undoes_escaping(filters, value):
    assert "<" not in Templates("", html="{{ v | " + filters + " }}").render({"v": value}).html


@pytest.mark.parametrize("data", [{}, {"v": None}])
def test_a_missing_value_is_empty(data):
    source = "{{ v }}{{ v.a }}{{ v | date: '%Y' }}{{ '' | append: v }}{% if v > 1 %}x{% endif %}{{ v | join: ',' }}"
    assert Templates(source).render(data).text == ""


def test_variables_are_the_fields_read():
    templates = Templates(
        "{% assign a = b %}{{ a }}{% for l in lines %}{{ l.x }}{% endfor %}{{ now }}", "{{ who.name }}"
    )
    assert templates.variables == {"b", "lines", "who"}


def test_raw_text_and_stripped_tags():
    source = "{% raw %}{{ {% endraw %}{{ v | strip_html }}"
    assert Templates(source).render({"v": "<p>1 < 2</p><script>x</script>"}).text == "{{ 1 < 2"


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("a\n{{ b | nope }}", "line 2: unknown filter"),
        ("a\n\n{% if %}{% endif %}", "line 3"),
        ("a\n{% if b %}", "endif"),
        ("{{ a | safe }}", "always escaped"),
        ("{% include 'a' %}", "include"),
        ("{% liquid\nrender 'a' %}", "render"),
        ("{{ a[b[c[d[e]]]] }}", "brackets"),
        ("a\n{{ }}", "line 2: a tag is empty"),
        ("{% cycle a, b %}", "quoted text"),
        ("{% if a %}" * 50 + "{% endif %}" * 50, "nesting"),
        ("{{ " + "a[" * 600 + "a" + "]" * 600 + " }}", "nested"),
        ("{% a" + " " * 50_000, "no closing"),
        ("{{" + " " * 1_000 + "}}", "spaces"),
        ("{% raw %}" * 10_000, "no endraw"),
        ("a" * 100_001, "100,000 characters"),
    ],
    ids=short,
)
def test_mistakes_are_refused_when_saved(source, reason):
    with pytest.raises(NotificationError, match=reason) as refusal:
        Templates("", html=source)
    assert (refusal.value.code, refusal.value.field) == ("invalid_template", "html")


LOOP = "{% for i in (1..10000) %}"


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("{{ big | replace: '', big }}", "too large"),
        ("{{ big | replace: sub: big, seq: 'a' }}", "too large"),
        ("{{ 'aa'" + " | replace: 'a', 'aaaaaaaaaa'" * 20 + " }}", "too large"),
        ("{{ big | split: '' }}", "too large"),
        ("{{ (1..100) | join: big }}", "too large"),
        (LOOP + "{% assign big = big | append: big %}{% endfor %}", "too large"),
        (LOOP + "{% capture big %}{{ big }}{{ big }}{% endcapture %}{% endfor %}", "too large"),
        ("{% assign a = 'a' | split: ',' %}" + LOOP + "{% assign a = a | concat: a %}{% endfor %}", "too large"),
        ("{% assign n = 9 %}" + LOOP + "{% assign n = n | times: n %}{% endfor %}", "digits"),
        ("{{ (1..9999999999) | join }}", "range"),
        ("{% if (1..9999999999) contains 'a' %}{% endif %}", "range"),
        ("{% case 1 %}{% when (1..9999999999) %}{% endcase %}", "range"),
        ("{% liquid\nassign a = 1 | default: (1..9999999999) %}", "range"),
        (LOOP * 2 + "{% endfor %}" * 2, "too much work"),
        ((LOOP + "{% endfor %}") * 100, "too much work"),
        ("{% tablerow a in (1..9999) %}" + LOOP + "{% endfor %}{% endtablerow %}", "too much work"),
        ("{% case 1 %}{% when 1, 1, 1, 1, 1, 1 %}" * 15 + "{% endcase %}" * 15, "too much work"),
        (LOOP + "{% if big contains 'b' %}{% endif %}{% endfor %}", "too much work"),
        ("{{ (1..10000) | uniq }}", "too much work"),
        ("{{ big | date: '%Y' }}", "date"),
        ("{{ 1 | divided_by: 0 }}", "divide"),
        ("{% break %}", "break"),
    ],
    ids=short,
)
def test_runaway_renders_are_refused(source, reason):
    with pytest.raises(NotificationError, match=reason) as refusal:
        Templates(source).render({"big": "a" * 100_000})
    assert refusal.value.code == "render_failed"
