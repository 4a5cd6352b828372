import pytest

from hippostream.reasoning.final_answer import final_answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("2 + 2 = 4.\nThe answer is 4.", "4"),
        ("The answer is 3. No, the answer is: **2.5**. Hope that helps!", "2.5"),
        ("The answer is 8. This is because 48/6=8.", "8"),
        ("The answer is 4.\nThat is all.", "4"),
        ("The answer is B. It fits.", "B"),
        ("The answer is Mr. Li.", "Mr. Li"),
        ("**Answer:** (B)", "(B)"),
        ("So $\\boxed{1}$, or $\\boxed{\\frac{1}{2}}$.", "\\frac{1}{2}"),
        ("6 * 12 = 72\n#### 72", "72"),
        ("The answer is:\n```python\nx = 1\n```", "```python\nx = 1\n```"),
        ("<think>The answer is 1.</think>Paris, of course.", "Paris, of course."),
        ("It rains. Take a coat.", "It rains. Take a coat."),
        ("I think the answer is", "I think the answer is"),
    ],
)
def test_final_answer(reply, answer):
    assert final_answer(reply) == answer
