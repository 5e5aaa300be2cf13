"""`imugi --build`: makes one executable of a program. docs/build.md describes its stages."""
