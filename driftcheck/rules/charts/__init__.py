"""Charts, and what their deployer does with them"""
