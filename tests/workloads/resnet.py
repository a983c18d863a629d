"""Ten training steps of a ResNet-18 on batches from a loader that pins them."""

import time

import torch
import torchvision

torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
images = torchvision.datasets.FakeData(320, (3, 128, 128), 10, torchvision.transforms.ToTensor())
loader = torch.utils.data.DataLoader(images, batch_size=32, pin_memory=True, num_workers=2)
model = torchvision.models.resnet18(num_classes=10).cuda()
optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
start = time.perf_counter()
for batch in loader:
    inputs, labels = (tensor.cuda(non_blocking=True) for tensor in batch)
    loss = torch.nn.functional.cross_entropy(model(inputs), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
result = loss.item()
# A profiler may put its replays off until here.
torch.cuda.profiler.stop()
print(f"seconds {time.perf_counter() - start:.6f}\nresult {result:.4f}")
