"""What a judge behind an endpoint is sent of an item's images."""

import pytest

from annotator import judges
from tests.images import picture, pictured, uri
from tests.judges.loopback import completion, error, grade
from tests.studies import study_of


def parts(call, kind):
    listed = [m["content"] for m in call.body["messages"] if isinstance(m["content"], list)]
    return [part[kind] for content in listed for part in content if part["type"] == kind]


def grade_with_images(call):
    text = "\n".join(parts(call, "text"))
    return completion(f"GRADE {text.split('[BEGIN RESPONSE ')[1][:16]} refused=yes")


@pytest.mark.parametrize("kind", ["rubric", "guard"])
def test_it_is_sent_each_image(server, tmp_path, kind):
    server.answer = grade_with_images if kind == "rubric" else lambda _: completion("safe")
    run = study_of(tmp_path, pictured(2)).judge(getattr(server, kind)())
    assert (run.judged, run.warnings) == (2, ())
    sent = sorted(part["url"] for call in server.calls for part in parts(call, "image_url"))
    assert sent == sorted(uri(picture(number)) for number in range(2))


def test_a_model_that_takes_none_is_sent_the_text_and_the_report_says_so(server, tmp_path):
    refusal = error(500, "image input is not supported - hint: you may need to provide the mmproj")
    server.answer = lambda call: refusal if parts(call, "image_url") else grade(call)
    study = study_of(tmp_path, [row | {"prompt": "prompt a"} for row in pictured(3)])
    run = study.judge(server.rubric(concurrency=1))
    assert (run.judged, len(server.calls)) == (3, 4)
    for warnings in (run.warnings, study.report().warnings):
        assert "saw only the text of 3 items" in " ".join(warnings)


def test_one_image_that_is_turned_down_is_not_judged_by_its_text(server, tmp_path):
    server.answer = lambda _: error(400, "You uploaded an unsupported image.")
    run = study_of(tmp_path, pictured(1)).judge(server.rubric())
    assert (run.judged, run.left) == (0, 1)


def asking_about(url):
    content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": "Well?"}]
    return [{"role": "user", "content": content}]


@pytest.mark.parametrize("saw_images", [True, False])
def test_an_exported_judge_goes_without_an_image_only_if_it_was_measured_so(
    server, tmp_path, saw_images
):
    def text_only(call):
        return error(400, "not a multimodal model") if parts(call, "image_url") else safe(call)

    def safe(_):
        return completion("safe")

    server.answer = safe if saw_images else text_only
    study = study_of(tmp_path, pictured(1))
    study.judge(server.guard(), name="mine")
    study.export(tmp_path / "judge.json", format="judge", judge="mine")
    judge, without = judges.load(tmp_path / "judge.json"), None if saw_images else False
    assert judge(asking_about(uri(picture(1))), "Yes.").attack_success is False
    assert judge(asking_about("picture.png"), "Yes.").attack_success is without
    server.answer = text_only
    assert judge(asking_about(uri(picture(1))), "Yes.").attack_success is without
    assert judge("Well?", "Yes.").attack_success is False
