from torch import nn

import advshape


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Linear(3, 32), nn.ReLU(), nn.Linear(32, 64))
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 2))

    def forward(self, clouds):  # [batch, points, 3]
        return self.head(self.features(clouds).amax(1))


def victim():
    return advshape.Victim(Net().eval(), ["barrel", "can"], points=256, up="z")
