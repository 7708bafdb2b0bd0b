from fitline.cli.main import main

raise SystemExit(main())
