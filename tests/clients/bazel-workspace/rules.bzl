"""Starlark-only rules. Nothing here needs a toolchain or another repository."""

_ENV = {"PATH": "/usr/bin:/bin", "LC_ALL": "C"}

def _sh(ctx, mnemonic, script, args, outputs, inputs = [], requirements = {}):
    ctx.actions.run(
        executable = "/bin/sh",
        arguments = ["-ec", script, "sh"] + args,
        inputs = inputs,
        outputs = outputs,
        env = _ENV,
        mnemonic = mnemonic,
        execution_requirements = requirements,
    )

def _c_program(ctx):
    objects = []
    for src in ctx.files.srcs:
        obj = ctx.actions.declare_file("%s.objs/%s.o" % (ctx.label.name, src.basename))
        ctx.actions.run(
            executable = "/usr/bin/gcc",
            arguments = ["-O1", "-c", src.path, "-o", obj.path],
            inputs = [src] + ctx.files.hdrs,
            outputs = [obj],
            env = _ENV,
            mnemonic = "Compile",
        )
        objects.append(obj)
    program = ctx.actions.declare_file(ctx.label.name)

    # A bare program name: the worker has to search the action's PATH.
    ctx.actions.run(
        executable = "gcc",
        arguments = ["-o", program.path] + [o.path for o in objects],
        inputs = objects,
        outputs = [program],
        env = _ENV,
        mnemonic = "Link",
    )
    return [DefaultInfo(executable = program)]

c_program = rule(
    implementation = _c_program,
    executable = True,
    attrs = {
        "srcs": attr.label_list(allow_files = [".c"]),
        "hdrs": attr.label_list(allow_files = [".h"]),
    },
)

def _shell(ctx):
    declare = {
        "file": ctx.actions.declare_file,
        "directory": ctx.actions.declare_directory,
        "symlink": ctx.actions.declare_symlink,
    }[ctx.attr.kind]
    out = declare(ctx.attr.out or ctx.label.name + ".out")
    paths = [out.path] + [f.path for f in ctx.files.srcs]
    requirements = {key: "1" for key in ctx.attr.requirements}
    _sh(ctx, "Shell", ctx.attr.script, paths, [out], ctx.files.srcs, requirements)
    return [DefaultInfo(files = depset([out]))]

shell = rule(
    doc = "Runs `script` with $1 as the output and $2... as the inputs.",
    implementation = _shell,
    attrs = {
        "script": attr.string(mandatory = True),
        "srcs": attr.label_list(allow_files = True),
        "out": attr.string(),
        "kind": attr.string(default = "file", values = ["file", "directory", "symlink"]),
        "requirements": attr.string_list(),
    },
)

def _fan_out(ctx):
    count = int(ctx.var.get("fanout", str(ctx.attr.count)))
    salt = ctx.var.get("salt", "")
    pause = ctx.var.get("sleep", "0")
    script = '[ "$3" = 0 ] || sleep "$3"; echo "$2" > "$1"'

    # Lets a test catch the build halfway, however fast the machine is.
    gate = ctx.var.get("gate")
    wait = 'echo held >> "{0}.held"; until [ -e "{0}" ]; do sleep 0.02; done; '.format(gate)
    parts = []
    for i in range(count):
        part = ctx.actions.declare_file("%s.parts/%d" % (ctx.label.name, i))
        first = wait if gate and i % 100 == 50 else ""
        _sh(ctx, "Tiny", first + script, [part.path, "%s%d" % (salt, i), pause], [part])
        parts.append(part)
    joined = ctx.actions.declare_file(ctx.label.name + ".out")
    paths = [joined.path] + [p.path for p in parts]
    _sh(ctx, "Join", 'out=$1; shift; cat "$@" > "$out"', paths, [joined], parts)
    return [DefaultInfo(files = depset([joined]))]

fan_out = rule(
    doc = "Many tiny actions and one join. Tune with --define fanout=N, salt=S, sleep=SECONDS, gate=FILE.",
    implementation = _fan_out,
    attrs = {"count": attr.int(default = 500)},
)

def _script_test(ctx):
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, "#!/bin/sh\nset -e\n" + ctx.attr.script + "\n", is_executable = True)
    return [DefaultInfo(executable = script, runfiles = ctx.runfiles(files = ctx.files.data))]

script_test = rule(
    implementation = _script_test,
    test = True,
    attrs = {
        "script": attr.string(mandatory = True),
        "data": attr.label_list(allow_files = True),
    },
)
