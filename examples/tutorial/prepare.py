"""Makes what you would bring yourself: a data set in shapes/, and the weights of model.py in net.pth."""

from pathlib import Path

import numpy as np
import torch
import trimesh
from model import Net
from scipy.spatial.transform import Rotation

CLASSES = ["barrel", "can"]
SPLITS = {"train": 40, "test": 2}
POINTS = 256
rng = np.random.default_rng(0)
torch.manual_seed(0)


def made_up(name):
    """A solid with random proportions, 100 mm tall and Z up. A barrel narrows toward its ends."""
    heights = np.linspace(-1, 1, 9)
    taper = rng.uniform(0.3, 0.4) if name == "barrel" else 0
    side = np.column_stack([rng.uniform(0.65, 0.8) * (1 - taper * heights**2), heights])
    return trimesh.creation.revolve(50 * np.array([[0, -1], *side, [0, 1]]), sections=32)


def make_shapes():
    """Writes the data set, and returns the training split's points and labels."""
    clouds, labels = [], []
    for label, name in enumerate(CLASSES):
        for split, count in SPLITS.items():
            folder = Path("shapes", name, split)
            folder.mkdir(parents=True, exist_ok=True)
            for number in range(count):
                mesh = made_up(name)
                mesh.export(folder / f"{name}_{number}.stl")
                if split == "train":
                    clouds.append(trimesh.sample.sample_surface(mesh, 4 * POINTS, seed=number)[0])
                    labels.append(label)
    return np.array(clouds), torch.tensor(labels)


def as_input(clouds):
    """Some of each cloud's points, at a random heading, in the unit sphere."""
    clouds = clouds[:, rng.choice(clouds.shape[1], POINTS, replace=False)]
    clouds = clouds @ Rotation.from_euler("z", rng.uniform(0, 2 * np.pi, (len(clouds), 1))).as_matrix()
    clouds -= clouds.mean(1, keepdims=True)
    clouds /= np.linalg.norm(clouds, axis=2).max(1)[:, None, None]
    return torch.tensor(clouds, dtype=torch.float32)


clouds, labels = make_shapes()
net = Net()
optimiser = torch.optim.Adam(net.parameters(), 0.005)
for _ in range(300):
    batch = rng.choice(len(clouds), 16)
    optimiser.zero_grad()
    torch.nn.functional.cross_entropy(net(as_input(clouds[batch])), labels[batch]).backward()
    optimiser.step()
torch.save(net.state_dict(), "net.pth")
print("wrote shapes/ and net.pth")
