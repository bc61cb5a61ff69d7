"""Three recommenders that train in seconds. Each takes users x items of 0 and 1, and returns all scores."""

import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.special
from threadpoolctl import threadpool_limits

EASE_PENALTY = 300
ALS = {"factors": 32, "regularization": 10, "alpha": 2, "iterations": 12}
HIDDEN_UNITS = 64
EPOCHS = 20
BATCH = 256
DROPOUT = 0.5
# Adam's step, and the parts of its two running means that each step keeps.
LEARNING_RATE = 0.004
KEPT_OF_MEAN = 0.9
KEPT_OF_SQUARE = 0.999


def ease(seen: scipy.sparse.csr_matrix) -> np.ndarray:
    """The linear autoencoder of Steck (WWW 2019), which has a closed form."""
    gram = (seen.T @ seen).toarray()
    gram[np.diag_indices_from(gram)] += EASE_PENALTY
    inverse = scipy.linalg.inv(gram, overwrite_a=True)
    weights = -inverse / np.diag(inverse)
    np.fill_diagonal(weights, 0)
    return seen @ np.ascontiguousarray(weights)


def als(seen: scipy.sparse.csr_matrix) -> np.ndarray:
    """Matrix factorisation for implicit feedback, from the library implicit."""
    from implicit.cpu.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(**ALS, random_state=0, num_threads=1)
        model.fit(seen, show_progress=False)
    return model.user_factors @ model.item_factors.T


def multinomial(seen: scipy.sparse.csr_matrix) -> np.ndarray:
    """A denoising autoencoder with one hidden layer and a softmax over items. Returns the logits."""
    random = np.random.default_rng(0)
    user_count, item_count = seen.shape
    encoder = random.normal(0, 0.02, (item_count, HIDDEN_UNITS)).astype(np.float32)
    decoder = random.normal(0, 0.02, (HIDDEN_UNITS, item_count)).astype(np.float32)
    bias = np.log1p(np.asarray(seen.sum(axis=0)).ravel())
    unit_rows = scipy.sparse.diags(np.diff(seen.indptr).astype(np.float32) ** -0.5) @ seen
    adam = Adam([encoder, decoder, bias])
    for _ in range(EPOCHS):
        for users in np.array_split(random.permutation(user_count), max(1, user_count // BATCH)):
            inputs = unit_rows[users]
            inputs.data *= (random.random(inputs.nnz) > DROPOUT) / np.float32(1 - DROPOUT)
            hidden = np.tanh(inputs @ encoder)
            predicted = scipy.special.softmax(hidden @ decoder + bias, axis=1)
            # The gradient of the negative log-likelihood, layer by layer.
            targets = seen[users].toarray()
            at_logits = predicted * targets.sum(axis=1, keepdims=True) - targets
            at_hidden = (at_logits @ decoder.T) * (1 - hidden**2)
            adam.step([inputs.T @ at_hidden, hidden.T @ at_logits, at_logits.sum(axis=0)])
    return np.tanh(unit_rows @ encoder) @ decoder + bias


class Adam:
    """Moves some arrays in place, against their gradients."""

    def __init__(self, parameters: list[np.ndarray]) -> None:
        self.parameters = parameters
        self.means = [np.zeros_like(each) for each in parameters]
        self.squares = [np.zeros_like(each) for each in parameters]
        self.steps = 0

    def step(self, gradients: list[np.ndarray]) -> None:
        self.steps += 1
        rate = LEARNING_RATE * (1 - KEPT_OF_SQUARE**self.steps) ** 0.5 / (1 - KEPT_OF_MEAN**self.steps)
        for parameter, mean, square, gradient in zip(
            self.parameters, self.means, self.squares, gradients, strict=True
        ):
            mean += (1 - KEPT_OF_MEAN) * (gradient - mean)
            square += (1 - KEPT_OF_SQUARE) * (gradient**2 - square)
            parameter -= rate * mean / (np.sqrt(square) + 1e-8)
