from privgeo_airflow import failures
from privgeo_tasks.errors import GateBlocked, InputError
from tests.support import town


def test_a_reason_is_given_in_the_forms_words_a_sentence_to_a_line():
    error = InputError("Give a new --label, or --from and --to. Run `privgeo check --from 2024-03-01` for more.")

    assert failures.explain(error, None)[:4] == [
        "Refused.",
        "Give a new Label, or From and To.",
        "Run `privgeo check --from 2024-03-01` for more.",
        "Spent: nothing by this task.",
    ]


def test_what_was_spent_comes_from_the_ledger(tmp_path, home):
    job = town.release(town.write(tmp_path), home)

    reason, spent, remedy, *_ = failures.explain(GateBlocked("Blocked on KS."), job)

    assert reason == "Blocked on KS."
    assert spent.endswith("% of the cap on the Label all, over all its runs.")
    assert remedy.startswith("Next: ")
