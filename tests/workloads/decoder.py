"""Decode steps, between profiler start and stop, of a random Llama that fills the GPU:

    decoder.py [STEPS]

Its size depends on the GPU's capacity alone, so that every run on a GPU computes the same.
"""

import hashlib
import math
import sys
import time

import torch
from transformers import LlamaConfig, LlamaForCausalLM

# CUDA and its libraries take about another hundredth.
WEIGHT_SHARE = 0.89
HIDDEN, HEAD, KEY_HEADS, VOCABULARY = 16384, 128, 8, 32000
# Wide layers make for few launches. At this width a matrix still has under 2**31 elements.
WIDEST = 81920


def fitting_config():
    weights = int(WEIGHT_SHARE * torch.cuda.get_device_properties(0).total_memory) // 2
    # In rows of HIDDEN weights.
    rows = weights // HIDDEN - 2 * VOCABULARY
    attention_rows = 2 * HIDDEN + 2 * KEY_HEADS * HEAD
    layers = math.ceil(rows / (attention_rows + 3 * WIDEST))
    return LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=HIDDEN,
        intermediate_size=(rows // layers - attention_rows) // 3 // 256 * 256,
        num_hidden_layers=layers,
        num_attention_heads=HIDDEN // HEAD,
        num_key_value_heads=KEY_HEADS,
        tie_word_embeddings=False,
    )


def random_model(config):
    with torch.device("meta"):
        model = LlamaForCausalLM(config)
    model = model.bfloat16().to_empty(device="cuda").eval()
    for weights in model.parameters():
        if weights.dim() == 1:
            weights.fill_(1)
        else:
            weights.normal_(std=weights.shape[1] ** -0.5)
    # Its frequencies are buffers, which to_empty left undefined.
    model.model.rotary_emb = type(model.model.rotary_emb)(config=config).cuda()
    return model


def decode(model, previous):
    token = previous.logits[:, -1:].argmax(dim=-1)
    return model(input_ids=token, past_key_values=previous.past_key_values, use_cache=True)


torch.manual_seed(0)
torch.set_grad_enabled(False)
model = random_model(fitting_config())
output = model(input_ids=torch.randint(VOCABULARY, (1, 32)).cuda(), use_cache=True)
output = decode(model, output)
torch.cuda.synchronize()
free, total = torch.cuda.mem_get_info()

torch.cuda.profiler.start()
start = time.perf_counter()
for _ in range(int(sys.argv[1]) if sys.argv[1:] else 1):
    output = decode(model, output)
torch.cuda.synchronize()
torch.cuda.profiler.stop()
spent = time.perf_counter() - start

logits = output.logits.cpu().float()
assert logits.isfinite().all() and logits.std() > 0
print("digest", hashlib.sha256(logits.numpy().tobytes()).hexdigest())
print(f"seconds {spent:.6f}\nfullness {1 - free / total:.3f}")
print("layers", model.config.num_hidden_layers)
