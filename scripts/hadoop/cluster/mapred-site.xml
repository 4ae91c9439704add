<?xml version="1.0"?>
<!-- Jobs on YARN, with JVMs that start quickly and short waits. -->
<configuration>
  <property><name>mapreduce.framework.name</name><value>yarn</value></property>
  <property><name>mapreduce.application.classpath</name><value>$CLUSTER_CLASSPATH</value></property>
  <property><name>mapreduce.jobhistory.address</name><value>localhost:10020</value></property>
  <property><name>yarn.app.mapreduce.am.resource.mb</name><value>1024</value></property>
  <!-- The archive of classes serves only a class path that starts with Hadoop's jars. -->
  <property><name>container.jvm</name><value>$HADOOP_OPTS -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -Djava.net.preferIPv4Stack=true -cp $CLUSTER_CLASSPATH:$CLASSPATH</value></property>
  <property><name>yarn.app.mapreduce.am.admin-command-opts</name><value>${container.jvm}</value></property>
  <property><name>yarn.app.mapreduce.am.command-opts</name><value>-Xmx512m</value></property>
  <property><name>mapreduce.admin.map.child.java.opts</name><value>${container.jvm}</value></property>
  <property><name>mapreduce.admin.reduce.child.java.opts</name><value>${container.jvm}</value></property>
  <property><name>mapreduce.task.io.sort.mb</name><value>16</value></property>
  <property><name>mapreduce.client.submit.file.replication</name><value>1</value></property>
  <property><name>mapreduce.client.completion.pollinterval</name><value>100</value></property>
  <property><name>mapreduce.client.progressmonitor.pollinterval</name><value>100</value></property>
  <property><name>yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms</name><value>100</value></property>
  <property><name>mapreduce.job.reduce.slowstart.completedmaps</name><value>1.0</value></property>
</configuration>
