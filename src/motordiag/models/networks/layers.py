"""Layers that Keras lacks, or that it trains slowly on a CPU. Images are (batch, y, x, channel)."""

from collections.abc import Callable

from motordiag.models.networks.backend import GPUS, KerasTensor, keras, layers, tf

# The faster of two equivalent computations depends on these sizes, measured on AVX2.
MAX_PATCH_SIZE, MIN_PATCH_FILTERS = 9, 16  # the size is kernel area × input channels
MIN_MATMUL_PIXELS, MIN_MATMUL_CHANNELS = 2048, 16


class ConvBatchNorm(layers.Layer):  # type: ignore[misc]
    """A convolution with `same` padding, followed by batch normalisation.

    Inference uses the mean of the batch statistics since `row_count` was last zeroed, because an
    exponential moving average does not converge in a few short epochs.
    """

    def __init__(
        self, filters: int, size: int, *, epsilon: float, stride: int = 1, l2: float = 0
    ) -> None:
        super().__init__()
        self.filters, self.size, self.epsilon, self.stride = filters, size, epsilon, stride
        self.regularizer = keras.regularizers.L2(l2) if l2 else None

    def build(self, input_shape: tuple[int, ...]) -> None:
        shape = (self.filters,)
        kernel_shape = (self.size, self.size, input_shape[-1], self.filters)
        self.kernel = self.add_weight(kernel_shape, regularizer=self.regularizer, name="kernel")
        # The papers count a bias. Normalisation cancels it, so it stays zero and is never added.
        self.bias = self.add_weight(shape, "zeros", name="bias")
        self.gamma = self.add_weight(shape, "ones", name="gamma")
        self.beta = self.add_weight(shape, "zeros", name="beta")
        self.mean = self.add_weight(shape, "zeros", trainable=False, name="mean")
        self.variance = self.add_weight(shape, "ones", trainable=False, name="variance")
        self.row_count = tf.Variable(0.0, trainable=False)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (shape[0], *(-(-side // self.stride) for side in shape[1:3]), self.filters)

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not training:
            kernel, bias = self.fold_statistics()
            return tf.nn.bias_add(tf.nn.conv2d(images, kernel, self.stride, "SAME"), bias)
        is_small = self.stride == 1 and self.size**2 * images.shape[3] <= MAX_PATCH_SIZE
        if is_small and self.filters >= MIN_PATCH_FILTERS and not GPUS:
            maps, mean, variance = self._normalise_from_patches(images)
        else:
            maps = convolve(images, self.kernel.value, self.stride)
            maps, mean, variance = tf.compat.v1.nn.fused_batch_norm(
                maps, self.gamma, self.beta, epsilon=self.epsilon
            )
        batch_size = tf.cast(tf.shape(images)[0], tf.float32)
        fraction = batch_size / self.row_count.assign_add(batch_size)
        self.mean.assign((1 - fraction) * self.mean + fraction * mean)
        self.variance.assign((1 - fraction) * self.variance + fraction * variance)
        return maps

    def fold_statistics(self) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the kernel and bias of the one convolution that equals this layer in inference."""
        gain = self.gamma * tf.math.rsqrt(self.variance + self.epsilon)
        return self.kernel * gain, self.beta - self.mean * gain

    def _normalise_from_patches(self, images: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Return the training output, and each filter's mean and unbiased variance.

        A filter w has mean w·μ and variance wᵀΣw, where μ and Σ are the moments of the input
        patches. Normalisation therefore folds into the kernel, and neither it nor its gradient
        passes over the feature maps, which are the largest arrays of a network.
        """
        _, height, width, _ = images.shape
        offset = tf.stop_gradient(tf.reduce_mean(images))  # limits cancellation in Σ
        padded = tf.transpose(_pad_same(images, self.size) - offset, [0, 3, 1, 2])
        taps = [padded[:, :, y : y + height, x : x + width] for y, x in _list_taps(self.size)]
        # The constant last row yields the patch sums below, and then adds the bias.
        patches = tf.concat([*taps, tf.ones_like(taps[0][:, :1])], axis=1)
        patches = tf.reshape(patches, [-1, patches.shape[1], height * width])
        gram = tf.reduce_sum(tf.cast(tf.matmul(patches, patches, transpose_b=True), tf.float64), 0)
        count = gram[-1, -1]
        patch_mean = gram[:-1, -1:] / count
        covariance = gram[:-1, :-1] / count - patch_mean * tf.transpose(patch_mean)
        kernel = tf.reshape(self.kernel, [-1, self.filters])
        mean = tf.reduce_sum(kernel * tf.cast(patch_mean, tf.float32), 0)
        variance = tf.nn.relu(tf.reduce_sum(kernel * (tf.cast(covariance, tf.float32) @ kernel), 0))
        gain = self.gamma * tf.math.rsqrt(variance + self.epsilon)
        weights = tf.concat([kernel * gain, [self.beta - mean * gain]], axis=0)
        maps = tf.matmul(patches, weights, transpose_a=True)
        return (
            tf.reshape(maps, [-1, height, width, self.filters]),
            mean + offset * tf.reduce_sum(kernel, 0),
            variance * tf.cast(count / tf.maximum(count - 1, 1), tf.float32),
        )


class BinaryLogits(layers.Layer):  # type: ignore[misc]
    """Maps (batch, 1) logits to [0, logit], whose softmax is the sigmoid and its complement."""

    def call(self, logits: tf.Tensor) -> tf.Tensor:
        return tf.pad(logits, [[0, 0], [1, 0]])


def apply_max_pooling(maps: KerasTensor) -> KerasTensor:
    """Return 2×2 max pooling of `maps`. A side of one pixel is kept, so any image size works."""
    return layers.MaxPooling2D([min(2, side) for side in maps.shape[1:3]])(maps)


def convolve(images: tf.Tensor, kernel: tf.Tensor, stride: int) -> tf.Tensor:
    """Return `tf.nn.conv2d` with `same` padding, for a (size, size, channels, filters) kernel.

    On large feature maps the kernel's gradient comes from matrix products, which are faster on a
    CPU than oneDNN's own primitive.
    """
    _, height, width, channels = images.shape
    if GPUS or stride > 1 or height * width < MIN_MATMUL_PIXELS or channels < MIN_MATMUL_CHANNELS:
        return tf.nn.conv2d(images, kernel, stride, "SAME")
    return tf.custom_gradient(_convolve_with_gradient)(images, tf.convert_to_tensor(kernel))


def _convolve_with_gradient(
    images: tf.Tensor, kernel: tf.Tensor
) -> tuple[tf.Tensor, Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]]:
    size, _, channels, filters = kernel.shape
    row_stride = images.shape[2] + size - 1
    pixel_count = images.shape[1] * row_stride - (size - 1)

    def compute_gradients(gradients: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        def add_image(index: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            """One image fits the CPU cache. With equal row strides, each tap is a view of it."""
            pixels = tf.reshape(_pad_same(images[index : index + 1], size), [-1, channels])
            gradient = tf.pad(gradients[index : index + 1], [[0, 0], [0, 0], [0, size - 1], [0, 0]])
            gradient = tf.reshape(gradient, [-1, filters])[:pixel_count]
            starts = [y * row_stride + x for y, x in _list_taps(size)]
            taps = [pixels[start : start + pixel_count] for start in starts]
            products = tf.stack([tf.matmul(tap, gradient, transpose_a=True) for tap in taps])
            return index + 1, total + tf.reshape(products, kernel.shape)

        shape, initial = tf.shape(images), (0, tf.zeros(kernel.shape))
        _, total = tf.while_loop(
            lambda i, _: i < shape[0], add_image, initial, parallel_iterations=1
        )
        return tf.nn.conv2d_transpose(gradients, kernel, shape, 1, "SAME"), total

    return tf.nn.conv2d(images, kernel, 1, "SAME"), compute_gradients


def _pad_same(images: tf.Tensor, size: int) -> tf.Tensor:
    margins = [(size - 1) // 2, size // 2]
    return tf.pad(images, [[0, 0], margins, margins, [0, 0]])


def _list_taps(size: int) -> list[tuple[int, int]]:
    return [(y, x) for y in range(size) for x in range(size)]
