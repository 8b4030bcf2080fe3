import sys

if __name__ == "__main__":
    # `python -m` puts the current folder first on the path, and a confined command writes there.
    if sys.argv[1:2] == ["run"] and not sys.flags.safe_path:
        del sys.path[0]
    from backburn.cli.main import main

    main()
