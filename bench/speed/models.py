"""The Flax models of the workloads."""

# mypy: allow-subclassing-any, allow-untyped-decorators
from typing import Any

import flax.linen as nn
import jax.numpy as jnp


class Mlp(nn.Module):
    @nn.compact
    def __call__(self, x: Any) -> Any:
        for width in 512, 512:
            x = nn.relu(nn.Dense(width)(x))
        return nn.Dense(10)(x)


class Transformer(nn.Module):
    layers: int = 2
    width: int = 256
    vocabulary: int = 1024
    dtype: Any = jnp.float32
    decode: bool = False

    @nn.compact
    def __call__(self, tokens: Any) -> Any:
        x = nn.Embed(self.vocabulary, self.width, dtype=self.dtype)(tokens)
        mask = None if self.decode else nn.make_causal_mask(tokens)
        for _ in range(self.layers):
            attend = nn.MultiHeadAttention(4, dtype=self.dtype, use_bias=False, decode=self.decode)
            x += attend(nn.LayerNorm(dtype=self.dtype)(x), mask=mask)
            hidden = nn.Dense(4 * self.width, dtype=self.dtype)(nn.LayerNorm(dtype=self.dtype)(x))
            x += nn.Dense(self.width, dtype=self.dtype)(nn.gelu(hidden))
        return nn.Dense(self.vocabulary, dtype=self.dtype)(nn.LayerNorm(dtype=self.dtype)(x))


class ConvNet(nn.Module):
    @nn.compact
    def __call__(self, x: Any) -> Any:
        pools: list[Any] = [nn.max_pool, nn.max_pool, nn.avg_pool]
        for features, pool in zip((32, 64, 64), pools):
            x = pool(nn.relu(nn.Conv(features, (3, 3))(x)), (2, 2), strides=(2, 2))
        return nn.Dense(10)(nn.relu(nn.Dense(128)(x.reshape(len(x), -1))))


class ResNet(nn.Module):
    @nn.compact
    def __call__(self, x: Any) -> Any:
        def layer(x: Any, features: int, size: int, stride: int = 1, groups: int = 1) -> Any:
            window = size, size
            convolve = nn.Conv(features, window, stride, feature_group_count=groups, use_bias=False)
            return nn.BatchNorm(use_running_average=False)(convolve(x))

        x = nn.relu(layer(x, 16, 3))
        for features in 32, 64:
            x = nn.relu(layer(x, features, 3, stride=2))
            y = nn.relu(layer(x, features, 3, groups=features))
            x = nn.relu(x + layer(y, features, 1))
        return nn.Dense(10)(x.mean((1, 2)))


class Recurrent(nn.Module):
    @nn.compact
    def __call__(self, sequence: Any) -> Any:
        return nn.RNN(nn.OptimizedLSTMCell(64))(sequence)
