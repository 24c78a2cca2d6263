from dynallm.lm import Completion
from dynallm.lm.drafting import Decoding, guess, redraft
from dynallm.lm.sampling import Sampler


def guessed(text, *sources):
    return [token for _, token in guess(text, list(sources))]


def decoding(prompt, room=50):
    return Decoding(prompt, [], Completion("", room), str, Sampler(0, 0), [])


def test_a_guess_follows_the_longer_or_the_commoner_match_to_the_end_of_its_source():
    assert guessed([1, 2, 3], [9, 3, 4], [1, 2, 3, 5, 6]) == [5, 6]
    assert guessed([3], [3, 4], [3, 5], [3, 5]) == [5]
    assert guessed([1, 2], [7, 8]) == []


def test_a_tiles_rows_go_to_the_likeliest_tokens_and_equal_texts_share_them():
    sure, twin = (decoding([*range(40), *range(20)]) for _ in range(2))
    unsure = decoding([5, 1, 2, 5, 3, 4, 5, 6, 7, 5, 8, 9, 5])
    redraft([[sure, twin], [unsure]], 8, 8)
    assert (sure.draft, twin.draft, unsure.draft) == ([*range(20, 26)], [*range(20, 26)], [])


def test_further_rows_go_only_to_likely_tokens_and_no_draft_outgrows_its_answer():
    sure, short = (decoding([*range(40), *range(20)], room) for room in (50, 3))
    unsure = decoding([5, 1, 2, 5, 3, 4, 5, 6, 7, 5, 8, 9, 5])
    redraft([[sure, short], [unsure]], 1, 512)
    assert (sure.draft[:10], short.draft, unsure.draft) == ([*range(20, 30)], [20, 21], [])
