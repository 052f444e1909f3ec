// Named by the prelude that NVIDIA's nvshmem.h needs. The stand-in's needs nothing from it.
