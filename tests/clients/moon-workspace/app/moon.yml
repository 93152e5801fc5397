tasks:
  build:
    script: echo ran >>../../runs; echo building; tr a-z A-Z <source.txt >built.txt
    inputs: [source.txt]
    outputs: [built.txt]
