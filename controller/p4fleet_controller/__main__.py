import gc
import os

if __name__ == "__main__":
    gc.set_threshold(0)  # Importing makes many objects and no garbage. The service sets its own.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # numpy would start one for each CPU, and we multiply no matrix.
    from p4fleet_controller.main import main

    main()
