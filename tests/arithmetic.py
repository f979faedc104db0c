"""A rule that uses every elementwise operation that the GPU kernel accepts."""

import jax.numpy as jnp
from jax import lax

import jaxcomp as jc


def everything(d, step):
    """`[operations, units]`, from positive distances d."""
    x, n = jnp.sin(d), jnp.round(7 * jnp.sin(d)).astype(jnp.int32)
    odd, rising = (n & 1) == 1, x > 0
    results = [
        *(f(x) for f in (jnp.abs, jnp.ceil, jnp.floor, jnp.cos, lax.erf, jnp.exp, jnp.exp2)),
        *(f(x) for f in (jnp.expm1, lax.logistic, jnp.negative, jnp.sign, jnp.square, jnp.tanh)),
        *(f(d + 1) for f in (jnp.log, jnp.log1p, lax.rsqrt, jnp.sqrt)),
        *(f(x, d + 1) for f in (jnp.arctan2, jnp.divide, jnp.minimum, jnp.maximum)),
        *(f(n, 3) for f in (lax.div, lax.rem, jnp.mod, jnp.floor_divide, jnp.bitwise_xor)),
        *(jnp.abs(n), jnp.sign(n), ~n, n | 4, n**2, step % 5 + n, lax.round(n / 2)),
        *((d + 1) ** power for power in (x, 0, 1, 3, -2, 0.5)),
        *(lax.clamp(-0.5, x, 0.5), x - d, jnp.isfinite(1 / n), jnp.isnan(jnp.sqrt(x))),
        *(n < 0, n <= 0, n >= 0, n != 0, ~odd, odd ^ rising, odd == rising, odd != rising),
        *(jnp.where(odd, rising, False), x.astype(bool), (4 * x).astype(jnp.int32)),
        lax.bitcast_convert_type(n.astype(jnp.float32), jnp.int32) < 0,
    ]
    return jnp.stack([result.astype(d.dtype) for result in results])


class Arithmetic(jc.GainRule):
    """Moves nothing, and adds up what each operation makes of the distances."""

    def initial_memory(self, weights):
        return jnp.zeros_like(everything(weights[:, 0], 0))

    def gains(self, distances, label, state):
        return jc.Gains(0.0, memory=state.memory + everything(distances, state.step))
