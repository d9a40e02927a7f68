from concurrent.futures import ThreadPoolExecutor

import pytest

import typedtensor as tt

SWITCHES_OFF = [tt.no_grad, tt.inference_mode, lambda: tt.set_grad_enabled(False)]


def is_recorded():
    return (tt.ones(1, requires_grad=True) * 2).requires_grad


@pytest.mark.parametrize("switch", SWITCHES_OFF)
def test_a_block_restores_the_mode_even_after_an_error(switch):
    with switch():
        assert not is_recorded()
    with pytest.raises(KeyError), switch():
        raise KeyError
    assert is_recorded()


@pytest.mark.parametrize("switch", [*SWITCHES_OFF, lambda: tt.no_grad, lambda: tt.inference_mode])
def test_decorators_with_and_without_parentheses(switch):
    @switch()
    def recurse(depth):
        """Kept."""
        return [is_recorded(), *(recurse(depth - 1) if depth else [])]

    assert is_recorded()
    assert recurse(1) == [False, False]
    assert is_recorded()
    assert (recurse.__name__, recurse.__doc__) == ("recurse", "Kept.")


def test_enable_grad_undoes_no_grad_but_not_inference_mode():
    with tt.no_grad():
        assert tt.enable_grad(is_recorded)()
    with tt.inference_mode():
        assert tt.is_inference_mode_enabled()
        assert not tt.enable_grad(is_recorded)()
        assert tt.inference_mode(False)(is_recorded)()
    assert not tt.is_inference_mode_enabled()


def test_set_grad_enabled_as_a_plain_call():
    with tt.enable_grad():
        tt.set_grad_enabled(False)
        assert not tt.is_grad_enabled()
    assert tt.is_grad_enabled()


def test_a_generator_has_the_mode_only_while_it_runs():
    seen = []

    @tt.no_grad
    def echo():
        try:
            seen.append((yield is_recorded()))
            yield is_recorded()
        except KeyError:
            yield is_recorded()
        finally:
            seen.append(is_recorded())
        return "done"

    running = echo()
    assert [next(running), is_recorded()] == [False, True]
    assert [running.send("sent"), running.throw(KeyError), is_recorded()] == [False, False, True]
    with pytest.raises(StopIteration, match="done"):
        next(running)
    abandoned = echo()
    next(abandoned)
    abandoned.close()
    assert seen == ["sent", False, False]
    assert is_recorded()


def test_each_thread_has_its_own_mode():
    with ThreadPoolExecutor(1) as pool:
        with tt.no_grad():
            assert pool.submit(is_recorded).result()
        pool.submit(tt.set_grad_enabled, False).result()
        assert (is_recorded(), pool.submit(is_recorded).result()) == (True, False)


@pytest.mark.parametrize(
    "mistake", [lambda: tt.no_grad(False), lambda: tt.no_grad(dict), lambda: tt.set_grad_enabled(0)]
)
def test_mistakes(mistake):
    with pytest.raises(TypeError):
        mistake()
    assert is_recorded()
