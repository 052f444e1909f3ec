# Run by the Python that has NumPy, PyTorch and transformers.
import numpy as np
import torch
from transformers import AutoModelForCausalLM

source = np.ones(64 * MIB, "uint8")
emit("copy_64MiB\tnumpy", 64 * MIB / median_seconds(source.copy) / 1e9)

torch.set_num_threads(2)
model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()


@torch.inference_mode()
def generate(count):
    ids, cache = torch.tensor([[464, 3139, 286, 4881, 318]]), None
    for _ in range(count):
        output = model(ids, past_key_values=cache, use_cache=True)
        ids, cache = output.logits[:, -1:].argmax(-1), output.past_key_values


one, many = (median_seconds(lambda: generate(count), least=3) for count in (1, 33))
emit("token_ms\ttransformers", 1e3 * (many - one) / 32)
