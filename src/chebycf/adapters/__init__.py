"""chebycf as a model of other libraries: `implicit`, `rectools` and `lenskit`. Each needs the extra of its name."""
