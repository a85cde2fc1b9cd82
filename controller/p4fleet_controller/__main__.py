from p4fleet_controller.main import main

main()
