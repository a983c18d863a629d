"""A small Llama with random weights generates 8 tokens, twice: about 3,700 launches."""

import time

import torch
from transformers import LlamaConfig, LlamaForCausalLM

torch.manual_seed(0)
torch.set_default_dtype(torch.bfloat16)
with torch.device("cuda"):
    model = LlamaForCausalLM(
        LlamaConfig(
            hidden_size=2048,
            intermediate_size=5632,
            num_hidden_layers=4,
            num_attention_heads=32,
            num_key_value_heads=4,
            vocab_size=32000,
        )
    ).eval()
torch.set_default_dtype(torch.float32)
prompt = torch.randint(3, 32000, (1, 32)).cuda()
start = time.perf_counter()
for _ in range(2):
    tokens = model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        max_new_tokens=8,
        min_new_tokens=8,
        do_sample=False,
        pad_token_id=0,
    )
print(f"seconds {time.perf_counter() - start:.6f}\nresult {tokens.sum().item()}")
