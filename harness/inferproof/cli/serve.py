"""inferproof serve"""

import argparse
from pathlib import Path

from inferproof.cli.engine_options import add_engine_arguments
from inferproof.cli.options import add_list_argument, int_up_to


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="NAME", help="the model to serve (default: the engine's)")
    parser.add_argument("--host", metavar="H", help="the address to listen on (127.0.0.1)")
    parser.add_argument("--port", type=int_up_to(65535), metavar="N", help="8000 by default; 0 takes any free port")
    parser.add_argument("--config", type=Path, metavar="FILE", help="the gateway's settings; see docs/reference.md")
    parser.add_argument("--write-profile", type=Path, metavar="FILE", help="write a profile for checking this server")
    add_engine_arguments(parser)
    group = parser.add_argument_group("planted defects and dialects")
    add_list_argument(group, "--plant", "NAME[@ROUTE]", "serve with this defect")
    add_list_argument(group, "--dialect", "NAME[@ROUTE]", "serve in this correct dialect")
    group.add_argument("--list-plants", action="store_true", help="list the defects and dialects, and exit")


def run(args: argparse.Namespace) -> int:
    if args.list_plants:
        _list_plants()
    else:
        from inferproof.cli.serving import serve_pipeline

        serve_pipeline(args)
    return 0


def _list_plants() -> None:
    from inferproof_planted import catalogue
    from inferproof_planted.stand_ins import STAND_INS

    for title, plants in (("Defects (--plant)", catalogue("defect")), ("Dialects (--dialect)", catalogue("dialect"))):
        print(title)
        width = max(map(len, plants), default=0)
        for name, plant in plants.items():
            routes = f" [{', '.join(plant.text_routes)}]" if plant.routes and plant.text_routes else ""
            print(f"  {name:{width}}  {plant.description}{routes}")
    print("Stand-ins for hosted services (--dialect)")
    for name, members in STAND_INS.items():
        print(f"  {name}: {', '.join(members)}")
