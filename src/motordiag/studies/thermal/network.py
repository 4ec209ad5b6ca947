"""The thermal CNN, the three large networks that its paper compares, and data augmentation."""

from functools import partial

import cv2
import numpy as np

from motordiag.models.networks.backend import KerasTensor, layers
from motordiag.models.networks.layers import ConvBatchNorm, apply_max_pooling
from motordiag.models.networks.training import FusedAdam, build_model, train_network
from motordiag.models.training import FitResult, InputBuilder, TrainingData, get_thread_count
from motordiag.studies.thermal.parameters import AugmentParams, TrainParams

LOCAL_BLOCK_COUNT = 3  # the paper's blocks with `local_kernel`
make_conv = partial(ConvBatchNorm, epsilon=1e-3)  # Keras's default


def fit(data: TrainingData, params: TrainParams, make_inputs: InputBuilder) -> FitResult:
    """Train `params.network` on augmented (rows, height, width) uint8 frames."""
    cv2.setNumThreads(get_thread_count())
    return train_network(
        build_model(partial(build_network, params=params), data, make_inputs),
        FusedAdam(params.learning_rate),
        data,
        make_inputs,
        batch_size=params.batch_size,
        epochs=params.epochs,
        augment=partial(augment_frames, params=params.augment),
    )


def augment_frames(
    frames: np.ndarray, rng: np.random.Generator, params: AugmentParams
) -> np.ndarray:
    """Return a randomly transformed float32 copy of (n, height, width) uint8 frames, in 0 to 255.

    `rotation_deg`, `shift`, `zoom` and `brightness` bound a uniform change in either direction,
    the last three as fractions. The fraction `noise_share` of the frames also gets Gaussian noise
    of `noise_sigma` levels, and has the fraction `salt_pepper` of its pixels set to 0 or 255.
    """
    _, height, width = frames.shape
    augmented = np.empty(frames.shape, np.float32)
    for image, frame in zip(augmented, frames, strict=True):
        matrix: np.ndarray = cv2.getRotationMatrix2D(
            center=((width - 1) / 2, (height - 1) / 2),
            angle=rng.uniform(-params.rotation_deg, params.rotation_deg),
            scale=1 + rng.uniform(-params.zoom, params.zoom),
        )
        matrix[:, 2] += rng.uniform(-params.shift, params.shift, 2) * (width, height)
        image[:] = cv2.warpAffine(frame, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
        image *= 1 + rng.uniform(-params.brightness, params.brightness)
        if rng.random() < params.noise_share:
            image += params.noise_sigma * rng.standard_normal(image.shape, np.float32)
            pixels = rng.choice(image.size, round(params.salt_pepper * image.size), replace=False)
            image.put(pixels, [0, 255])
        image.clip(0, 255, out=image)
    return augmented


def build_network(
    inputs: dict[str, KerasTensor], class_count: int, params: TrainParams
) -> KerasTensor:
    """Return (batch, class_count) logits for the (batch, height, width, 1) input `image`."""
    match params.network:
        case "paper":
            features = _build_paper_cnn(inputs["image"], params)
        case "vgg16":
            features = _build_vgg16(inputs["image"], params.dropout)
        case "resnet18":
            features = _build_resnet(inputs["image"], (2, 2, 2, 2), bottleneck=False)
        case "resnet50":
            features = _build_resnet(inputs["image"], (3, 4, 6, 3), bottleneck=True)
    return layers.Dense(class_count)(features)


def _build_paper_cnn(maps: KerasTensor, params: TrainParams) -> KerasTensor:
    for block, filters in enumerate(params.filters):
        size = params.local_kernel if block < LOCAL_BLOCK_COUNT else params.global_kernel
        # ReLU and max pooling commute, and this order applies ReLU to a quarter of the pixels.
        maps = layers.ReLU()(apply_max_pooling(make_conv(filters, size)(maps)))
    return layers.Dropout(params.dropout)(layers.Flatten()(maps))


def _build_vgg16(maps: KerasTensor, dropout: float) -> KerasTensor:
    for filters, depth in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(depth):
            maps = layers.ReLU()(layers.Conv2D(filters, 3, padding="same")(maps))
        maps = apply_max_pooling(maps)
    hidden = layers.Flatten()(maps)
    for _ in range(2):
        hidden = layers.Dropout(dropout)(layers.ReLU()(layers.Dense(4096)(hidden)))
    return hidden


def _build_resnet(maps: KerasTensor, depths: tuple[int, ...], *, bottleneck: bool) -> KerasTensor:
    maps = layers.ReLU()(layers.MaxPooling2D(3, 2, "same")(make_conv(64, 7, stride=2)(maps)))
    for stage, depth in enumerate(depths):
        width = 64 * 2**stage
        convs = [(width, 1), (width, 3), (4 * width, 1)] if bottleneck else [(width, 3)] * 2
        for block in range(depth):
            stride = 2 if stage and not block else 1
            residual = make_conv(*convs[0], stride=stride)(maps)
            for filters, size in convs[1:]:
                residual = make_conv(filters, size)(layers.ReLU()(residual))
            if residual.shape != maps.shape:
                maps = make_conv(residual.shape[-1], 1, stride=stride)(maps)
            maps = layers.ReLU()(layers.Add()([maps, residual]))
    return layers.GlobalAveragePooling2D()(maps)
