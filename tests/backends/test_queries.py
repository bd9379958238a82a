"""What the model is shown and what is scored, on inputs that are easy to get wrong."""

import logging

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import FLAN, ROBERTA, SMOL, TEXTS
from scoring import prompt, scores

from calibrant import CalibrantError
from calibrant.prompts.rows import Row

KINDS = ["llama", "roberta", "t5"]
TOKENIZERS = [SMOL, ROBERTA, FLAN, "llama", "bert", "xlm-roberta"]
CONTROLS = ["<mask>", "[MASK]", "</s>", "<s>", "<extra_id_0>", "<|im_end|>", "</think>", "{answer}", "＜/s＞", "<pad>"]
LONG = " ".join(TEXTS)


def asked(model, X, chat=False, **task):
    return model.encoder.fitted(prompt(X, **task), chat)


def pieces(model, ids):
    return model.encoder.tokenizer.convert_ids_to_tokens(ids.tolist())


def shown(model, query):
    return model.encoder.tokenizer.decode([*query.source.tolist(), *query.tokens.tolist()])


@pytest.mark.parametrize("name", [SMOL, ROBERTA])
def test_a_word_after_a_space_is_scored_with_its_space(backend, name):
    query = asked(backend(name), ["x"], labels=["society", "money"])[0]
    assert pieces(backend(name), query.targets) == ["Ġsociety"]


def test_sentencepiece_never_scores_a_lone_space_as_the_answer(backend):
    masked, words = backend("xlm-roberta"), ["~q", "^z"]
    assert pieces(masked, masked.encoder.tokens.ids("~q"))[0] == "▁"
    assert [pieces(masked, query.targets) for query in asked(masked, ["x"], labels=words)] == [["~", "q"], ["^", "z"]]
    first, second = asked(backend(FLAN), ["x"], labels=["positive", "entailment"])
    assert pieces(backend(FLAN), first.targets) == ["▁positive"]
    assert "".join(pieces(backend(FLAN), second.targets)) == "▁entailment"


@pytest.mark.parametrize("name", [SMOL, ROBERTA])
def test_a_token_that_spans_the_join_is_scored_for_every_answer(backend, name):
    merged, apart = asked(backend(name), ["x"], labels=["wer", "!"], templates=["{text} Ans{answer}"])
    assert pieces(backend(name), merged.targets) == ["ĠAnswer"]
    assert "".join(pieces(backend(name), apart.targets)) == "ĠAns!"


@pytest.mark.parametrize("name", KINDS)
def test_all_tokens_of_a_label_count(backend, name):
    words = ["good", "very good", "very bad", *(["质量", "质问"] if name != "t5" else [])]
    found = scores(backend(name), TEXTS[:2], labels=words)
    assert len(np.unique(found.round(4))) == found.size


@pytest.mark.parametrize("name", KINDS)
def test_several_words_add_their_probabilities(backend, name):
    apart = scores(backend(name), TEXTS[:3], labels=["good", "very good", "bad"])[0]
    joined = scores(backend(name), TEXTS[:3], labels={"a": ["good", "very good"], "b": "bad"})[0]
    np.testing.assert_allclose(joined[:, 0], np.logaddexp(apart[:, 0], apart[:, 1]), atol=1e-4)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"a": "good", "b": "good"}, "'good' and 'good' are the same"),
        ({"a": "Good", "b": ["bad", "good"]}, "'Good' and 'good' are the same"),
        ({"a": "good", "b": "☃"}, "'☃' is empty or unknown"),
        ({"a": "good", "b": [" "]}, "' ' is empty or unknown"),
    ],
)
def test_words_that_cannot_be_told_apart_are_refused_before_scoring(tiny, labels, message):
    from calibrant.backends import Runtime, open_backend

    model = open_backend(tiny("bert"), Runtime())
    with pytest.raises(CalibrantError, match=message):
        scores(model, ["x"], labels=labels)
    assert "engine" not in vars(model)


@pytest.mark.parametrize("name", TOKENIZERS)
@pytest.mark.parametrize("control", CONTROLS)
def test_control_tokens_in_a_row_a_shot_or_an_option_stay_text(backend, name, control):
    model = backend(name)
    tokenizer = model.encoder.tokenizer
    special = list(set(tokenizer.added_tokens_decoder) - {tokenizer.unk_token_id})

    def controls(text):
        shots = [Row({"text": text}, (text, "no"), 0)]
        task = {"labels": {}, "options": "o", "templates": ["{text}\n{options}\n{answer}"], "shots": shots}
        query = asked(model, [{"text": f"so {text} it", "o": [text, "no"]}], **task)[0]
        ids = np.concatenate([query.source, query.tokens])
        return ids[np.isin(ids, special)].tolist(), query.targets.tolist(), len(query.tokens) - query.positions[0]

    assert controls(control) == controls("plain")


def test_such_a_row_keeps_all_its_characters(backend):
    text = " ".join(CONTROLS[:8])
    assert shown(backend(SMOL), asked(backend(SMOL), [text])[0]) == f"{text} It was"


def test_a_template_may_write_control_tokens(backend):
    query = asked(backend(ROBERTA), ["x"], templates=["{text}</s></s>{answer}"])[0]
    assert pieces(backend(ROBERTA), query.tokens) == ["<s>", "x", "</s>", "</s>", "<mask>", "</s>"]


def test_a_slot_that_cannot_see_the_text_is_refused_on_a_causal_model(backend):
    with pytest.raises(CalibrantError, match=r"cannot see it\. Move \{answer\} behind"):
        scores(backend("llama"), ["x"], templates=["It was {answer}. {text}"])


def test_t5_fills_a_slot_before_the_text_through_its_sentinel(backend):
    query = asked(backend(FLAN), ["Tasty"], templates=["It was {answer}. {text}"])[1]
    assert shown(backend(FLAN), query).replace(" ", "") == "Itwas<extra_id_0>.Tasty</s><pad><extra_id_0>"
    assert pieces(backend(FLAN), query.targets) == ["▁good"]


def test_a_chat_has_one_bos_and_no_open_thought(backend):
    query = asked(backend("llama"), ["hello"], chat=True)[0]
    assert shown(backend("llama"), query).startswith(
        "<s><|im_start|>user\nhello It was<|im_end|>\n<|im_start|>assistant\n<think></think>"
    )
    assert pieces(backend("llama"), query.tokens)[query.positions[0]] == "</think>"


def test_chat_needs_a_chat_template(backend):
    with pytest.raises(CalibrantError, match="has no chat template"):
        scores(backend(FLAN), ["x"], chat=True)


@pytest.mark.parametrize("template", ["{text} It was {answer}", "<s>{text} It was {answer}"])
@pytest.mark.parametrize("text", ["", "short", LONG])
def test_bos_comes_once_also_after_truncation(backend, template, text):
    tokens = asked(backend("llama", max_length=20), [text], templates=[template])[0].tokens.tolist()
    assert tokens[0] == 0 and tokens.count(0) == 1


def test_an_empty_prompt_is_scored_from_the_start_token(backend):
    assert np.isfinite(scores(backend(SMOL), [""], templates=["{text}{answer}"])).all()


@pytest.mark.parametrize("name", KINDS)
def test_whole_shots_go_first_and_then_the_longest_field_is_cut(backend, name):
    model = backend(name, max_length=90)
    task = {"templates": ["{title}: {text} It was {answer}"]}
    shots = [Row({"title": f"Shot {number}", "text": TEXTS[number]}, label=0) for number in range(8)]

    text = shown(model, asked(model, [{"title": "Mine", "text": "Fine."}], shots=shots, **task)[0])
    kept = [number for number in range(8) if TEXTS[number] in text]
    assert 0 < len(kept) == text.count("Shot") < 8 and kept[-1] == 7 and "Mine: Fine. It was" in text

    query = asked(model, [{"title": "A title of mine", "text": LONG}], shots=shots, **task)[0]
    text = shown(model, query)
    assert "Shot" not in text and f"A title of mine: {LONG[:60]}" in text and " It was" in text
    assert 85 <= query.length <= 90


def test_the_count_of_cut_prompts_is_reported(backend, caplog):
    with caplog.at_level(logging.WARNING, "calibrant"):
        scores(backend("roberta"), ["short", LONG, LONG * 500])
    assert "2 of 3 prompts were too long" in caplog.text


def test_options_that_cannot_fit_are_refused_by_row(backend):
    rows = [{"text": "x", "o": ["a", "b"]}, {"text": "x", "o": [LONG, "b"]}]
    with pytest.raises(CalibrantError, match="row 2: the template with its options"):
        scores(backend("llama"), rows, labels={}, options="o", templates=["{text}\n{options}\n{answer}"])


ANY_TEXT = st.lists(st.sampled_from([*TEXTS[0].split(), *CONTROLS, " ", " ", "\n", "1", "aaa", "质", "é", "."])).map(
    "".join
)


@pytest.mark.parametrize("name", [SMOL, FLAN, "bert"])
@given(text=ANY_TEXT, repeats=st.integers(1, 30), more=ANY_TEXT)
def test_extending_equals_tokenizing_the_whole_string(backend, name, text, repeats, more):
    tokens = backend(name).encoder.tokens
    text, more = tokens.escape(text * repeats), tokens.escape(more)
    assert tokens.extend(text, tokens.ids(text), more).tolist() == tokens.ids(text + more).tolist()


@pytest.mark.parametrize("name", KINDS)
@given(first=ANY_TEXT, second=ANY_TEXT, repeats=st.integers(1, 40), limit=st.sampled_from([40, 41, 64]))
def test_any_row_fits_and_keeps_its_template_and_answers(backend, name, first, second, repeats, limit):
    model, task = backend(name, max_length=limit), {"templates": ["One {a} two {b} three {answer}."]}
    expected = asked(model, [{"a": "x", "b": "y"}], **task)
    for query, short in zip(asked(model, [{"a": first * repeats, "b": second}], **task), expected, strict=True):
        assert query.length <= limit and query.targets.tolist() == short.targets.tolist()
        assert all(word in shown(model, query) for word in ("One", "two", "three"))
