"""The datasets that toprung knows by name. Adding one is one entry here."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


class Download(NamedTuple):
    url: str  # of the folder that holds the files
    checksums: dict[str, str]  # file name -> the MD5 that its makers publish


@dataclass(frozen=True)
class Builtin:
    about: str
    format: Literal["digits", "idx", "cifar"]
    classes: tuple[str, ...]
    validation: int | None = None  # images cut from the training set by default
    folder: str = ""  # where torchvision keeps it, under the data root
    system: str | None = None  # where Debian's package puts it
    download: Download | None = None
    first_labels: tuple[int, ...] = ()  # tell apart datasets whose files have the same names


DATASETS = {
    "digits": Builtin(
        about="1,797 handwritten digits, 8×8 grey; comes with scikit-learn",
        format="digits",
        classes=tuple("0123456789"),
    ),
    "mnist": Builtin(
        about="70,000 handwritten digits, 28×28 grey",
        format="idx",
        classes=tuple("0123456789"),
        validation=10_000,
        folder="MNIST/raw",
        download=Download(
            "https://ossci-datasets.s3.amazonaws.com/mnist/",
            {
                "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
                "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
                "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
                "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
            },
        ),
        first_labels=(5, 0, 4, 1, 9, 2, 1, 3),
    ),
    "fashion_mnist": Builtin(
        about="70,000 pictures of clothes in 10 classes, 28×28 grey",
        format="idx",
        classes=(
            "T-shirt/top",
            "Trouser",
            "Pullover",
            "Dress",
            "Coat",
            "Sandal",
            "Shirt",
            "Sneaker",
            "Bag",
            "Ankle boot",
        ),
        validation=10_000,
        folder="FashionMNIST/raw",
        system="/usr/share/datasets/fashion-mnist",
        download=Download(
            "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
            {
                "train-images-idx3-ubyte.gz": "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
                "train-labels-idx1-ubyte.gz": "25c81989df183df01b3e8a0aad5dffbe",
                "t10k-images-idx3-ubyte.gz": "bef4ecab320f06d8554ea6380940ec79",
                "t10k-labels-idx1-ubyte.gz": "bb300cfdad3c16e7a12a480ee83cd310",
            },
        ),
        first_labels=(9, 0, 0, 3, 0, 2, 7, 5),
    ),
    "cifar10": Builtin(
        about="60,000 photographs of vehicles and animals in 10 classes, 32×32 colour",
        format="cifar",
        classes=("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"),
        validation=5_000,
        download=Download(
            "https://www.cs.toronto.edu/~kriz/", {"cifar-10-binary.tar.gz": "c32a1d4ab5d03f1284b67883e8d87530"}
        ),
    ),
}
