import os

# Idle threads of OpenBLAS and OpenMP sleep at once, where they would spin against the other test processes.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
