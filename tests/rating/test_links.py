import pytest

from annotator.domain.errors import AnnotatorError
from annotator.rating.links import holders, invite, new_lead_token, revoke
from tests.rating.studies import holder, make_study, numbered, query, token_of


@pytest.fixture
def study(tmp_path):
    return make_study(tmp_path, numbered(2))


def test_links_are_long_and_only_their_hashes_are_stored(study):
    links = invite(study, ["rater-a", " rater-b "], None)
    assert [holder(study, link).name for link in links.values()] == ["rater-a", "rater-b"]
    for link in links.values():
        assert link.startswith("http://127.0.0.1:8501/join/")
        assert len(token_of(link)) == 48
        assert token_of(link).encode() not in study.read_bytes()
    assert holders(study, [stored for (stored,) in query(study, "SELECT sha256 FROM links")]) == {}


def test_reissuing_ends_the_old_link_and_keeps_the_handle(study):
    old = invite(study, ["rater-a"], None)["rater-a"]
    person = holder(study, old)
    new = invite(study, ["rater-a"], "https://example.org/rating/")["rater-a"]
    assert new.startswith("https://example.org/rating/join/")
    assert (holder(study, old), holder(study, new)) == (None, person)


def test_revoking_is_all_or_nothing_and_covers_every_lead_link(study):
    link = invite(study, ["rater-a"], None)["rater-a"]
    tokens = [new_lead_token(study) for _ in range(2)]
    with pytest.raises(AnnotatorError, match="Nobody called 'rater-b'"):
        revoke(study, ["rater-a", "rater-b"])
    assert all(holder(study, token) for token in tokens)
    revoke(study, ["lead"])
    assert holders(study, tokens) == {}
    assert holder(study, link)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        (" ", "one line"),
        ("a\nb", "one line"),
        ("\udc80", "one line"),
        ("a" * 81, "one line"),
        ("Lead", "kept for the lead"),
        ("rater-a", "named twice"),
        (" Rater-A", "named twice, once as 'Rater-A'"),
        ("made-up", "simulated"),
    ],
)
def test_a_bad_name_invites_nobody(study, name, cause):
    query(study, "INSERT INTO raters (name, simulated) VALUES ('made-up', 1)")
    with pytest.raises(AnnotatorError, match=cause):
        invite(study, ["rater-a", name], None)
    assert query(study, "SELECT * FROM people") == []


def test_another_spelling_of_an_earlier_rater_is_refused(study):
    invite(study, ["rater-a"], None)
    with pytest.raises(AnnotatorError, match="already a rater called 'rater-a'"):
        invite(study, ["Rater-A"], None)


@pytest.mark.parametrize("url", ["example.org", "ftp://a", "http://", "http://a:x", "http://a/?b"])
def test_a_bad_base_url(study, url):
    with pytest.raises(AnnotatorError, match="base URL"):
        invite(study, ["rater-a"], url)
