"""Someone else's PointNet as a victim: `advshape attack --model learning3d_pointnet:victim`.

The weights are the ModelNet40 classifier of the learning3d library, saved as learning3d_pointnet.t7.
"""

from itertools import pairwise

import torch
from torch import nn

import advshape


class Classifier(nn.Module):
    """Its attribute names are the checkpoint's keys."""

    def __init__(self) -> None:
        super().__init__()
        self.feature_model = nn.ModuleDict()
        for index, (inputs, outputs) in enumerate(pairwise([3, 64, 64, 64, 128, 1024]), 1):
            self.feature_model[f"conv{index}"] = nn.Conv1d(inputs, outputs, 1)
            self.feature_model[f"bn{index}"] = nn.BatchNorm1d(outputs)
        self.linear1, self.bn1 = nn.Linear(1024, 512), nn.BatchNorm1d(512)
        self.linear2, self.bn2 = nn.Linear(512, 256), nn.BatchNorm1d(256)
        self.linear3 = nn.Linear(256, 40)

    def forward(self, clouds: torch.Tensor) -> torch.Tensor:
        for index in range(1, 6):
            clouds = self.feature_model[f"bn{index}"](self.feature_model[f"conv{index}"](clouds)).relu()
        features = self.bn1(self.linear1(clouds.amax(2))).relu()
        return self.linear3(self.bn2(self.linear2(features)).relu())


def victim(path: str = "learning3d_pointnet.t7") -> advshape.Victim:
    model = Classifier()
    model.load_state_dict(torch.load(path, weights_only=True, map_location="cpu"))
    return advshape.Victim(model.eval(), advshape.MODELNET40, up="y", channels_first=True, front=180)
