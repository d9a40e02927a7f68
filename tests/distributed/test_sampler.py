import itertools

import pytest
import torch.utils.data

from typedtensor.distributed import DistributedSampler


@pytest.mark.parametrize("drop_last", [False, True])
def test_the_shares_are_pytorchs(drop_last):
    for count, replicas in itertools.product([0, 1, 2, 7, 12], [1, 2, 5]):
        for rank in range(replicas):
            arguments = (range(count), replicas, rank, False, 0, drop_last)
            ours = DistributedSampler(*arguments)
            theirs = torch.utils.data.DistributedSampler(*arguments)
            assert (list(ours), len(ours)) == (list(theirs), len(theirs))


def test_the_seed_and_the_epoch_decide_one_order_for_all_ranks():
    def order(seed, epoch):
        samplers = [DistributedSampler(range(30), 3, rank, seed=seed) for rank in range(3)]
        for sampler in samplers:
            sampler.set_epoch(epoch)
        return tuple(itertools.chain(*samplers))

    orders = {order(seed, epoch) for seed in (-1, 0, 1) for epoch in (0, 1)}
    assert len(orders) == 6
    assert order(0, 1) in orders
    assert all(sorted(each) == list(range(30)) for each in orders)


def test_the_sizes_follow_the_dataset_unless_a_subclass_sets_them():
    samples = [0, 1, 2]
    sampler = DistributedSampler(samples, 2, 1, shuffle=False)
    assert (sampler.num_samples, sampler.total_size) == (2, 4)
    sampler.num_samples, sampler.total_size = 1, 2
    assert (len(sampler), list(sampler)) == (1, [1])
    samples += [3, 4, 5]
    assert (len(sampler), list(sampler)) == (3, [1, 3, 5])


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="rank must be from 0 to 1, got 2"):
        DistributedSampler(range(4), 2, 2)
    with pytest.raises(ValueError, match="num_replicas must be at least 1"):
        DistributedSampler(range(4), 0, 0)
    with pytest.raises(TypeError, match="needs __len__"):
        DistributedSampler(iter([]), 1, 0)
