from uw_perception.cli.main import main

main()
