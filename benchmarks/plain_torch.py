"""Equation 13 as one would first write it for a GPU: sparse COO products on dense batches of 1,024 users."""

import numpy as np
import torch
from plain_scipy import PlainChebyCF

BATCH = 1024


class PlainTorch(PlainChebyCF):
    """The basis comes from SciPy's svds, and the formula is plain SciPy's, on tensors."""

    def __init__(self, matrix, method, device):
        super().__init__(matrix, method)
        self.device, self.alpha, self.coefficients = device, float(self.alpha), self.coefficients.tolist()
        self.normalised, self.transposed = self._sparse(self.normalised), self._sparse(self.transposed)
        self.scale, self.basis = (torch.tensor(array, device=device) for array in (self.scale, self.basis))

    def top(self, users, n):
        lists = []
        for first in range(0, len(users), BATCH):
            signals = self._sparse(self.matrix[users[first : first + BATCH]].T).to_dense()
            seen = signals > 0
            lists.append(self.scores(signals, None).masked_fill_(seen, -torch.inf).T.topk(n).indices.cpu())
        return torch.cat(lists).numpy()

    def _sparse(self, matrix):
        entries = matrix.tocoo()
        places, values = np.array(entries.coords, np.int64), entries.data.astype(np.float32)
        return torch.sparse_coo_tensor(
            places, values, matrix.shape, device=self.device, check_invariants=False
        ).coalesce()
