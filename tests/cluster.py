"""Small clusters on this machine, each in network namespaces of its own that lead nowhere."""

import contextlib
import os
import shutil
import subprocess

import pytest
from harness import TIMEOUT
from service import public_folder, skip_unless, wait_until


class Host:
    """A network, a host name and mounts of its own. It sees this machine's files."""

    def __init__(self, name, hosts_file):
        self.name = name
        script = f"""hostname {name}; ip link set lo up; mount --bind {hosts_file} /etc/hosts
            echo ready; exec cat"""
        self.holder = subprocess.Popen(
            ["unshare", "--net", "--uts", "--mount", "sh", "-ec", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.holder.stdout.readline() == b"ready\n"

    def enter(self, folder="/"):
        """The words that run a command there."""
        return ["nsenter", "-t", str(self.holder.pid), "-n", "-u", "-m", f"--wdns={folder}"]

    def run(self, *command):
        subprocess.run([*self.enter(), *map(str, command)], check=True)

    def close(self):
        self.holder.communicate()


class Cluster(contextlib.ExitStack):
    def __init__(self, *programs):
        super().__init__()
        skip_unless("needs namespaces of its own", "unshare", "--net", "--uts", "--mount", "true")
        for program in ("ip", *programs):
            if not shutil.which(program):
                pytest.skip(f"needs {program}")
        self.folder = public_folder()
        self.callback(shutil.rmtree, self.folder)
        self.hosts_file = self.folder / "hosts"
        self.hosts_file.write_text("127.0.0.1 localhost\n192.0.2.1 alpha\n192.0.2.2 beta\n")

    def add_hosts(self):
        """alpha and beta, with a cable between them."""
        alpha, beta = hosts = [Host(name, self.hosts_file) for name in ("alpha", "beta")]
        for host in hosts:
            self.callback(host.close)
        alpha.run(*"ip link add eth0 type veth peer name eth0 netns".split(), beta.holder.pid)
        for number, host in enumerate(hosts, 1):
            host.run("ip", "address", "add", f"192.0.2.{number}/24", "dev", "eth0")
            host.run("ip", "link", "set", "eth0", "up")
        return hosts


class OpenMpi(Cluster):
    """mpirun on alpha. As with ssh, beta gets none of its environment but that of a login."""

    def __init__(self):
        super().__init__("mpirun")
        self.alpha, self.beta = self.add_hosts()

    def mpirun(self, login, slots="alpha:2,beta:2"):
        kept = " ".join(f"{name}='{value}'" for name, value in login.items())
        shell = self.folder / "remote-shell"
        shell.write_text(
            f'#!/bin/sh\nshift\nexec {" ".join(self.beta.enter())} env -i {kept} sh -c "$*"\n'
        )
        shell.chmod(0o755)
        settings = {
            "plm_rsh_agent": shell,
            "pml": "ob1",
            "btl": "self,tcp",
            "mpi_yield_when_idle": 1,
            "rtc": "^hwloc",
        }
        words = [word for pair in settings.items() for word in ("--mca", *pair)]
        return ["mpirun", "--allow-run-as-root", "--bind-to", "none", *words, "-H", slots]


class Slurm(Cluster):
    """slurmctld and one slurmd on beta. alpha is a login node."""

    def __init__(self):
        skip_unless("slurmd needs control groups", "grep", "-q", " /sys/fs/cgroup", "/proc/mounts")
        super().__init__("slurmctld", "slurmd", "srun")
        self.login, self.node = self.add_hosts()
        # It stands in for the plugin that confines each task to its own GPUs.
        prolog = self.folder / "prolog"
        prolog.write_text(
            """#!/bin/sh
            group=$(printenv "GROUP_OF_TASK_$SLURM_PROCID") || exit 0
            echo "$SLURM_TASK_PID" >"$group/cgroup.procs"
            """
        )
        prolog.chmod(0o755)
        configuration = self.folder / "slurm.conf"
        configuration.write_text(
            f"""ClusterName=test
            SlurmctldHost=beta(192.0.2.2)
            AuthType=auth/none
            CredType=cred/none
            SlurmUser=root
            StateSaveLocation={self.folder}/state
            SlurmdSpoolDir={self.folder}/spool
            SlurmctldPidFile={self.folder}/slurmctld.pid
            SlurmdPidFile={self.folder}/slurmd.pid
            ProctrackType=proctrack/linuxproc
            TaskPlugin=task/none
            TaskProlog={prolog}
            MpiDefault=none
            MailProg=/bin/true
            SlurmdParameters=config_overrides
            SelectType=select/cons_tres
            NodeName=beta NodeAddr=192.0.2.2 CPUs=8
            PartitionName=all Nodes=beta Default=YES
            """
        )
        self.environment = {"SLURM_CONF": str(configuration)}
        for daemon in "slurmctld", "slurmd":
            self.start(daemon)
        wait_until(lambda: self.ask("sinfo", "-ho", "%t") == "idle")

    def start(self, daemon):
        log = self.enter_context(open(self.folder / f"{daemon}.log", "w"))
        process = subprocess.Popen(
            [*self.node.enter(), daemon, "-D"],
            env={"PATH": os.environ["PATH"], **self.environment},
            stdout=log,
            stderr=log,
        )
        self.callback(process.wait, TIMEOUT)
        self.callback(process.terminate)

    def ask(self, *command):
        return subprocess.run(
            [*self.node.enter(), *command],
            env={**os.environ, **self.environment},
            capture_output=True,
            text=True,
        ).stdout.strip()
