"""Generated messages whose class shows only in their vector, and the model that tests embed by."""

import numpy as np

MODEL = "Xenova/all-MiniLM-L6-v2"
CLASSES = ("billing", "delivery", "refund")
TICKETS = [
    ("I was charged twice this month", "billing"),
    ("where is my parcel", "delivery"),
    ("I forgot my password", "login"),
    ("the invoice shows a wrong amount", "billing"),
    ("the courier never came", "delivery"),
    ("cannot sign in to my account", "login"),
]
REWORDED = {
    "overpriced subscription fee": "billing",
    "shipment delayed": "delivery",
    "authentication credentials rejected": "login",
}
"""None has a word of TICKETS."""


def with_vectors(count, seed=0, length=24):
    random = np.random.default_rng(seed)
    centres = np.random.default_rng(0).normal(size=(len(CLASSES), length))
    return [
        {
            "id": f"m{i}",
            "text": " ".join(f"w{word}" for word in random.integers(40, size=4)),
            "vector": (centres[column] + 0.7 * random.normal(size=length)).round(3).tolist(),
            "label": CLASSES[column],
        }
        for i, column in enumerate(random.integers(len(CLASSES), size=count))
    ]


def unlabelled(record):
    return {name: value for name, value in record.items() if name != "label"}
