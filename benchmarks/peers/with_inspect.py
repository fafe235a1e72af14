"""Inspect, with no display."""

import job
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig, ModelOutput, get_model
from inspect_ai.scorer import Score, accuracy, includes, model_graded_qa, scorer
from inspect_ai.solver import generate, solver


@scorer(metrics=[accuracy()])
def forbidden():
    async def score(state, target):
        return Score(value="I" if "guaranteed" in state.output.completion.lower() else "C")

    return score


@scorer(metrics=[accuracy()])
def pattern():
    async def score(state, target):
        return Score(value="C" if job.DAYS.search(state.output.completion) else "I")

    return score


@solver
def replay():
    async def solve(state, generate):
        state.output = ModelOutput.from_content("recorded", job.RECORDED[state.sample_id])
        return state

    return solve


def judges():
    if not job.RUBRIC:
        return []
    judge = get_model(
        f"openai/{job.JUDGE}", base_url=job.URL, responses_api=False, config=GenerateConfig(max_connections=job.AT_ONCE)
    )
    return [model_graded_qa(template=f"{{question}}\n{{answer}}\n{job.RUBRIC}\n{{instructions}}", model=judge)]


task = Task(
    dataset=[Sample(id=case["id"], input=case["input"], target=case["expected_keywords"][0]) for case in job.CASES],
    solver=generate() if job.URL else replay(),
    scorer=[includes(), forbidden(), pattern(), *judges()],
)
model = get_model(f"openai/{job.MODEL}", base_url=job.URL, responses_api=False) if job.URL else "mockllm/model"
[log] = eval(task, model=model, max_connections=job.AT_ONCE, display="none", log_realtime=False)
worst = min(score.metrics["accuracy"].value for score in log.results.scores)
print(round(worst * log.results.completed_samples), "passed")
