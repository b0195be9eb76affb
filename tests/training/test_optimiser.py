import copy

import torch

from sarlearn.training.optimiser import AdamW


def test_it_takes_the_same_steps_as_pytorchs_class():
    network = torch.nn.Conv2d(2, 3, 3).to(memory_format=torch.channels_last)
    network.unused = torch.nn.Parameter(torch.ones(2))
    twin, images, rate = copy.deepcopy(network), torch.randn(4, 2, 8, 8), torch.tensor(0.01)
    ours = AdamW(dict(network.named_parameters()), rate, weight_decay=0.1)
    theirs = torch.optim.AdamW(twin.parameters(), lr=rate, weight_decay=0.1, fused=True)
    for module, optimiser in ((network, ours), (twin, theirs)):
        for _ in range(3):
            optimiser.zero_grad()
            module(images).square().mean().backward()
            optimiser.step()
    torch.testing.assert_close(network.state_dict(), twin.state_dict(), atol=0, rtol=0)
