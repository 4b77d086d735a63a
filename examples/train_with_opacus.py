"""Learn which King County houses sell for over $450,000, from the same budget that pays for releases.

pip install ".[opacus]" && python examples/train_with_opacus.py
"""

import uuid
from pathlib import Path

import pandas
import torch

from privgeo_tasks import api
from privgeo_tasks.training import Training

CONTRACT = Path(__file__).with_name("king-county.yaml")


def tensors(table, latitude):
    """The centres and scales are round public guesses. Taken from the records, they would leak."""
    columns = [(table.sqft_living - 2000) / 1000, (table.grade - 7) / 2, (latitude - 47.5) / 0.15]
    features = torch.tensor(pandas.concat(columns, axis=1).to_numpy(), dtype=torch.float32)
    return features, torch.tensor((table.price > 450_000).to_numpy(), dtype=torch.long)


contract = api.read_contract(CONTRACT)
records = pandas.read_parquet(contract.source.path)
model = torch.nn.Sequential(torch.nn.Linear(3, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2))

training = Training(
    contract,
    model,
    torch.optim.Adam(model.parameters(), lr=0.05),
    label=f"price-model-{uuid.uuid4().hex[:8]}",
    sample_rate=0.02,
    steps=150,
    expected_batch_size=400,  # for about 20,000 sales a year, which is public knowledge
    noise_multiplier=1.5,
    max_grad_norm=1.0,
)
for features, labels in training.batches(*tensors(records, records.lat)):
    torch.nn.functional.cross_entropy(training.model(features), labels).backward()
    training.optimizer.step()

# Testing on the records would be one more query. Testing on their release is free.
synthetic = api.release(None, CONTRACT).data
features, labels = tensors(synthetic, synthetic.geometry.y)
with torch.no_grad():
    accuracy = float((model(features).argmax(dim=1) == labels).float().mean())
print(f"Trained at ε={training.epsilon:.2f}. Accuracy on the synthetic release: {accuracy:.0%}.")
