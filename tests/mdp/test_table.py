import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dynallm import Policy, UserError, mdp
from dynallm.mdp.spreadsheet import as_text, from_text

HEADER = "state,action,next_state,probability,reward\n"
CLEAN = HEADER + "ill,rest,ill,0.8,-1.5\nill,rest,well,0.2,10\nill,drug,well,1,2\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "Trial 3, spring\n\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
        CLEAN.replace(HEADER, "State,ACTION,Next State,Probability,Reward,Notes\n").replace(
            "10\n", '10,"see, page 2"\n'
        ),
        CLEAN.replace("0.8", "80%").replace("0.2", "1/5").replace("-1.5", "\N{MINUS SIGN}1.5"),
        CLEAN.replace("0.8", '"0,8"').replace("\n", ",,\n"),
        "".join(f",{line}\n" for line in CLEAN.splitlines()),
        "reward,state,action,probability,next_state,terminal\n-1.5,ill,rest,.8,ill,\n10,ill,rest,2E-1,ill,TRUE\n2,ill,drug,1,well,no",
    ],
)
def test_a_file_as_people_save_it(write, text):
    problem = mdp.from_csv(write("t.csv", text))
    assert (problem.states, problem.actions) == (["ill", "well"], ["rest", "drug"])
    assert mdp.solve(problem).start_value == pytest.approx(4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.2", "0.3"), "row 2: the probabilities of action 'rest' in state 'ill' sum to 1.1"),
        ("Title\n\n" + CLEAN.replace("10", "ten"), "row 5: the reward 'ten' is not a number"),
        (CLEAN.replace("10", "nan"), "row 3: the reward 'nan'"),
        (CLEAN.replace("0.8", "80"), "row 2: the probability is not between 0 and 1"),
        (CLEAN.replace("-1.5", "-1,5"), "row 2: it has more cells"),
        (CLEAN.replace("10", '"1,000"'), "row 3: the reward '1,000' may mean thousands"),
        (CLEAN.replace(",", ";").replace(".", ",").replace("10", "1.000"), "row 3: the reward '1.000' may mean"),
        (CLEAN.replace("rest,ill", "rest,Ill"), "row 2: the states 'Ill' and 'ill' differ only in case"),
        (CLEAN.replace("rest,ill", "rest,ill\u200b."), "row 2: the states .* differ only in"),
        (CLEAN.replace("ill,drug", ",drug"), "row 4: the state is empty"),
        (CLEAN.replace("probability", "probabilty"), "Did you mean 'probability'"),
        (CLEAN.replace("reward\n", "reward,termnal\n"), "Did you mean 'terminal'"),
        (CLEAN.replace("reward\n", "reward,reward\n"), "appears twice"),
        (CLEAN.replace("drug", '"drug'), "not valid CSV"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (HEADER, "no rows"),
        ("", "lacks the column 'state'"),
    ],
)
def test_a_faulty_file_names_the_row_and_the_cause(write, text, message):
    with pytest.raises(UserError, match=message):
        mdp.from_csv(write("t.csv", text))


def test_labels_stay_text(write, tmp_path):
    problem = mdp.from_csv(write("t.csv", HEADER + "NA,=A1,007,1,1\n007,null,7,1,1\n7,-x,end,1,1\n"))
    assert problem.states == ["NA", "007", "7", "end"]
    policy = Policy.from_matrix(problem.allowed * 1.0, problem.states, problem.actions)
    policy.save(tmp_path / "p.csv")
    assert (tmp_path / "p.csv").read_text().splitlines()[1:] == ["NA,'=A1,1.0", "'007,null,1.0", "7,'-x,1.0"]
    assert Policy.load(tmp_path / "p.csv") == policy


@given(st.text("=+-@'0 1.aE\t/", max_size=5))
def test_protecting_a_label_can_be_undone(label):
    assert from_text(as_text(label)) == label
    assert not as_text(label).startswith(("=", "+", "-", "@", "\t"))


@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.text(',;"\n\r\x00%/e-.019 é', max_size=4)), max_size=4))
def test_a_damaged_file_gives_a_problem_or_a_message(write, edits):
    text = CLEAN
    for place, inserted in edits:
        text = text[:place] + inserted + text[place + 1 :]
    with contextlib.suppress(UserError):
        assert mdp.solve(mdp.from_csv(write("t.csv", text), gamma=0.5)).error_bound < float("inf")
