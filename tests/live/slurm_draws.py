"""Seeded random sbatch requests, drawn from whatever the cluster lists."""

import random

from tests.live.differential import Score, ask, seed


def _names(lab, *argv, user="root"):
    return sorted(set(lab.run(list(argv), user=user).stdout.replace(",", " ").replace("*", "").split()))


class Drawer:
    def __init__(self, lab, seed):
        self.random = random.Random(seed)
        self.qos = _names(lab, "sacctmgr", "-nP", "show", "qos", "format=Name")
        self.accounts = {
            user: _names(lab, "sacctmgr", "-nP", "show", "assoc", f"user={user}", "format=Account")
            for user in ("ada", "bob", "cyd")
        }
        self.partitions = {}
        for line in lab.run(["sinfo", "-ahN", "-o", "%R|%N|%G|%f"], user="root").stdout.splitlines():
            partition, node, gres, features = line.split("|")
            self.partitions.setdefault(partition, []).append((node, gres, features))

    def chance(self, share):
        return self.random.random() < share

    def _size(self):
        pick, flags = self.random.choice, []
        if self.chance(0.3):
            flags += ["-N", pick(["1", "1", "2", "2", "3", "5", "1-2", "1-3", "2-6"])]
        if self.chance(0.25):
            tasks = ["-n", pick(["2", "4", "10", "33", "50", "100"])]
            each = [f"--ntasks-per-node={pick([1, 2, 8, 20])}"]
            flags += pick([tasks, tasks, each, each, tasks + each])
        if self.chance(0.6):
            flags += ["-c", pick(["1", "2", "2", "3", "4", "4", "8", "16", "24", "32", "48"])]
        if self.chance(0.5):
            flags += [
                pick(
                    [
                        f"--mem={pick(['1G', '4G', '30G', '60G', '130G', '240G', '0'])}",
                        f"--mem-per-cpu={pick(['500', '2G', '5G'])}",
                    ]
                )
            ]
        if self.chance(0.85):
            flags += ["-t", pick(["5", "10", "30", "60", "60", "200", "10:00:00", "1-6", "3-0"])]
        return flags + [pick(["--exclusive", "--exclusive", "--exclusive=user"])] * self.chance(0.1)

    def _gpus(self, typed, size):
        pick = self.random.choice
        ways = [
            f"--gres=gpu:{typed}",
            f"--gpus-per-node={typed}",
            f"--gpus={typed}",
            f"--gpus-per-task={typed}",
        ]
        flags = self.random.choices(ways, [5, 1, 2, 2])
        if self.chance(0.1) and flags != [ways[2]]:
            flags += [f"--gpus={typed[:-1]}{pick([2, 4])}"]
        if self.chance(0.25) and "-c" not in size:
            flags += [f"--cpus-per-gpu={pick([2, 6, 12, 20])}"]
        if self.chance(0.25) and not any(flag.startswith("--mem") for flag in size):
            flags += [f"--mem-per-gpu={pick(['8G', '60G', '130G'])}"]
        return flags

    def _hardware(self, partition, size):
        pick, flags = self.random.choice, []
        node, gres, features = pick(self.partitions[partition])
        if gres != "(null)" and self.chance(0.85):
            name, *kind, _ = pick(gres.replace("(S:0-1)", "").replace("(S:0)", "").split(",")).split(":")
            count = pick([1, 1, 2, 2, 3, 4, 5])
            typed = ":".join([*kind[: self.chance(0.5)], str(count)])
            flags += self._gpus(typed, size) if name == "gpu" else [f"--gres={name}:{typed}"]
        if features != "(null)" and self.chance(0.2):
            flags += [
                "-C",
                pick([features.split(",")[0], features.replace(",", "&"), f"{features.split(',')[0]}|ib"]),
            ]
        if self.chance(0.1):
            flags += [pick(["-w", "-x"]), node]
        return flags

    def draw(self):
        pick, user = self.random.choice, self.random.choice(["ada", "ada", "bob", "cyd"])
        # Larger partitions have more to get wrong, so they come up more often.
        names = sorted(self.partitions)
        weights = [
            min(len(self.partitions[name]), 4) + 2 * ("gpu" in self.partitions[name][0][1]) for name in names
        ]
        partition, other = self.random.choices(names, weights, k=2)
        flags = ["-p", f"{partition},{other}" if other != partition and self.chance(0.06) else partition]
        size = self._size()
        flags += size + self._hardware(partition, size)
        if self.chance(0.35):
            flags += ["-A", pick(self.accounts[user if self.chance(0.9) else "bob"])]
        if self.chance(0.15):
            flags += ["-q", pick(self.qos)]
        if self.chance(0.04):
            flags += ["-L", pick(["ansys:1", "ansys:5", "matlab:1"])]
        return user, flags + ["--array=0-1"] * self.chance(0.03)


def differential(lab, count, watch=lambda user, flags, outcome, truth: None):
    """Ask, then submit. In every fifth draw the first fix is submitted too, and must start."""
    drawer, score = Drawer(lab, seed()), Score()
    for number in range(count):
        user, flags = drawer.draw()
        why = ask(lab, "why", *["--no-fixes"] * bool(number % 5), "--", *flags, user=user)
        truth = lab.truth(flags, user=user)
        score.add(f"{user}: {' '.join(flags)}", why["outcome"], truth)
        for fix in why["fixes"][:1]:
            score.add_fix(f"{user}: {fix['submit_line']}", lab.truth(fix["submit_flags"], user=user))
        watch(user, flags, why["outcome"], truth["outcome"])
    return score
