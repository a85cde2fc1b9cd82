from p4fleet_cli.main import main

main()
