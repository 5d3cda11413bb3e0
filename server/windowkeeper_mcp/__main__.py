from windowkeeper_mcp.main import main

main()
