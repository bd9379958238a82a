import pytest

from calibrant import CalibrantError, Task
from calibrant.data.task import as_task

CLEAN = 'label: label\nlabels: {no: null, 007: [Yes, "é"]}\ntemplates:\n  - "{text} {answer}"\nchat: true\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_words_stay_as_typed(tmp_path, encoding, newline):
    (tmp_path / "t.yaml").write_text(CLEAN, encoding, newline=newline)
    labels = {"no": ["null"], "007": ["Yes", "é"]}
    assert as_task(tmp_path / "t.yaml") == Task(label="label", labels=labels, templates=["{text} {answer}"], chat=True)


def test_a_saved_task_reads_back(tmp_path):
    task = Task(labels={"no": "1.50", "b": []}, templates=["{text} \n\t: '{answer}' "], options="a.b", chat=True)
    task.save(tmp_path / "t.yaml")
    assert as_task(tmp_path / "t.yaml") == task


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("templats: [x]", "templats: Extra inputs"),
        ("templates:\n  - {text} It was {answer}", "not valid YAML.*line 2.*double quotes"),
        ("labels: {a: x, a: y}", "line 1: 'a' is given twice"),
        ("labels: [Spam, 'spam ']", "'Spam' is empty or is listed twice"),
        ("- a list", "A task is a mapping"),
        ("label: !!python/object/apply:os.getcwd []", "label: Input should be a valid string"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(tmp_path, content, message):
    (tmp_path / "t.yaml").write_text(content)
    with pytest.raises(CalibrantError, match=rf"t\.yaml: .*{message}"):
        as_task(tmp_path / "t.yaml")
