import random

import msgspec
import pytest

from backburn.core.session import RunningCall, RunningCalls


@pytest.mark.parametrize("seed", range(3))
def test_it_behaves_as_a_dict_however_often_it_is_packed_and_saved(seed):
    dice, packed, plain = random.Random(seed), RunningCalls(), {}
    keys = [f"session/call/{n}\u00e9" for n in range(3000)]
    for version in range(20_000):
        key = dice.choice(keys)
        assert packed.get(key) == plain.get(key)
        if dice.random() < 0.3:
            packed.remove(key)
            plain.pop(key, None)
        else:
            plain[key] = RunningCall(
                dice.choice(["read", 'a\n"b']), version, 1, ("x",) * (version % 2)
            )
            packed.put(key, plain[key])
        if version % 4999 == 0:
            packed = msgspec.convert(msgspec.to_builtins(packed), RunningCalls)
    assert packed.packed_bytes == sum(map(len, packed.buckets)) > 0
    assert {key: packed.get(key) for key in keys if packed.get(key)} == plain
