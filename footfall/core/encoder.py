"""A small convolutional network for each image of an observation."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from footfall.core.spaces import Field, Spaces, image_layout

MOST_SIDE = 12  # of the last feature map: a larger image gets more layers, not more features


class Convolution(nn.Module):
    """Strided by half its kernel. Weights are laid out as a `Linear`'s, as optimisers expect."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.kernel, self.stride = kernel, kernel // 2
        rows = inputs * kernel**2
        self.weight = nn.Parameter(torch.empty(1, rows, outputs).normal_(0, (2 / rows) ** 0.5))
        self.bias = nn.Parameter(torch.zeros(1, 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        filters = torch.unflatten(self.weight[0].T, 1, (-1, self.kernel, self.kernel))
        return functional.conv2d(x, filters, self.bias[0, 0], self.stride).relu_()


class ImageNetwork(nn.ModuleList):
    """The first DQN's two layers (Mnih et al. 2013), with the second repeated as needed."""

    def __init__(self, field: Field) -> None:
        layout = image_layout(field.shape)
        assert layout is not None
        channels, height, width, self.colours_last = layout
        self.layout = channels, height, width
        layers: list[Convolution] = []
        while len(layers) < 2 or (max(height, width) > MOST_SIDE and min(height, width) >= 4):
            outputs, kernel = (32, 4) if layers else (16, 8)
            layers.append(layer := Convolution(channels, outputs, kernel))
            height, width = ((side - kernel) // layer.stride + 1 for side in (height, width))
            channels = outputs
        super().__init__(layers)
        self.shape = field.shape
        self.outputs = channels * height * width

    def forward(self, pixels: Tensor) -> Tensor:
        """[batch, pixels] → [batch, outputs]"""
        x = pixels.reshape(-1, *self.shape)
        x = (x.movedim(-1, 1) if self.colours_last else x).reshape(-1, *self.layout)
        for layer in self:
            x = layer(x)
        return x.flatten(1)


class Encoder(nn.ModuleList):
    """Replaces each image's pixels with its features. Without images it has no weights."""

    def __init__(self, spaces: Spaces) -> None:
        networks = [ImageNetwork(field) for field in spaces.images]
        super().__init__(networks)
        self.sizes = [spaces.value_size, *(field.size for field in spaces.images)]
        self.outputs = spaces.value_size + sum(network.outputs for network in networks)

    def encode(self, observation: Tensor) -> Tensor:
        """[batch, observation] → [batch, outputs]"""
        if len(self.sizes) == 1:
            return observation
        values, *images = observation.split_with_sizes(self.sizes, 1)
        features = [network(pixels) for network, pixels in zip(self, images, strict=True)]
        return torch.cat([values, *features], 1)
