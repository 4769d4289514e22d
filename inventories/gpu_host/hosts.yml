---
# Copy this, and name your own server. It needs Python 3.9 and fio; the analysis and the report stay on this machine.
kvtier:
  hosts:
    gpu01.example.org:
      kvtier_model: meta-llama/Llama-3.1-70B-Instruct
      kvtier_tensor_parallel: 4
      kvtier_cpu_size: 512Gi
      kvtier_tiers:
        - name: nvme
          path: /mnt/nvme
        - name: cephfs
          path: /mnt/cephfs
          shared: true
