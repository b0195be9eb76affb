"""The default model's chips a second, against ResNet-18 at 64 x 64. Both run in float32, on chips in memory.

python benchmarks/inference.py --data FOLDER
"""

import torch
from measuring import datasets, options, print_table
from resnet import resnet18
from timing import best_of, machine

import sarlearn
from sarlearn.benchmarks import tasks
from sarlearn.chips.preparing import prepare
from sarlearn.model.judges import in_batches

REPEATS = 3

if __name__ == "__main__":
    data = datasets(options(__doc__).parse_args())
    split, chips = tasks.few_labels(data, 0, labels=10), data.mstar(15)
    # The weights do not change the time, and the pool fills the bank of templates.
    model = sarlearn.train(**split.for_training(), steps=10, device="cpu", quiet=True)
    judge, images = model.module.judge, prepare(chips.images, model.record.preparation)

    def rate(work):
        return len(chips) / best_of(REPEATS, work)[0]

    def network_rate(network):
        return rate(lambda: in_batches(lambda batch: (network(batch),), images))

    layouts = (torch.contiguous_format, torch.channels_last)
    theirs = max(network_rate(resnet18(10).eval().to(memory_format=layout)) for layout in layouts)
    rates = {
        "ResNet-18, on prepared chips": theirs,
        "Model.predict, on chips as read": rate(lambda: model.predict(chips)),
        "Its network and templates, on prepared chips": rate(lambda: in_batches(judge, images)),
        "Its network alone, on prepared chips": network_rate(judge.network),
    }
    print_table(
        f"Inference on {len(chips):,} chips",
        ("Work", "Chips a second", "Times ResNet-18's"),
        [(name, f"{value:,.0f}", f"{value / theirs:.1f}") for name, value in rates.items()],
        f"Best of {REPEATS}. {machine()}",
    )
