from p4fleet_agent.main import main

main()
