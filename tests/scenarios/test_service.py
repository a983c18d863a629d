"""acud as a service for several users."""

from harness import cuda_script

INPUT = "smsp__inst_executed.sum"
METRICS = f"--metrics={INPUT}"


def test_an_ordinary_user_profiles_through_the_service(double, serve):
    service = serve(double)
    run = service.user(1001).acu(METRICS, *cuda_script("alloc:a launch:increment:a:3 print:a"))
    assert (run.status, run.said) == (0, ["a = 3"]), run.err
    assert [kernel[INPUT] for kernel in run.kernels] == [0, 1, 2]
    assert "uid 1001, session 1: granted the lease" in service.log
