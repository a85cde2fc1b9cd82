import gc

if __name__ == "__main__":
    gc.set_threshold(0)  # Importing makes many objects and no garbage. The service sets its own.
    from p4fleet_agent.main import main

    main()
