<?xml version="1.0"?>
<!-- One node, inside the namespaces of scripts/hadoop-env. -->
<configuration>
  <property><name>fs.defaultFS</name><value>hdfs://localhost:9000</value></property>
  <property><name>hadoop.tmp.dir</name><value>${env.CLUSTER_STATE}/data</value></property>
  <property><name>ipc.client.connect.retry.interval</name><value>200</value></property>
  <property><name>ipc.client.connect.max.retries</name><value>50</value></property>
</configuration>
