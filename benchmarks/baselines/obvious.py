"""The obvious build: a FastAPI route around river's HalfSpaceTrees."""

from fastapi import FastAPI
from pydantic import create_model
from river import anomaly, preprocessing

from oddflow.data.kdd import KDD, NAMES

Record = create_model(
    "Record", **{name: (str if name in KDD.category_names else float, ...) for name in NAMES}
)
app = FastAPI()


def half_space_trees(seed=0):
    return preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=seed)


model = half_space_trees()


@app.post("/v1/score")
async def score(record: Record):
    numbers = record.model_dump(exclude=set(KDD.category_names))
    value = model.score_one(numbers)
    model.learn_one(numbers)
    return {"anomaly": value > 0.9, "score": value}
